<?xml version="1.0" encoding="UTF-8"?>
<testsuites name="nextest-run" tests="3" skipped="0" failures="1" errors="0" uuid="eb1e6032-00d9-4861-ac79-108603f1388e" timestamp="2027-01-02T18:15:25.719+00:00" time="0.028">
    <testsuite name="shop" tests="3" skipped="0" errors="0" failures="1">
        <testcase name="flaky" classname="shop" timestamp="2027-01-02T18:15:25.730+00:00" time="0.009">
            <flakyFailure timestamp="2027-01-02T18:15:25.720+00:00" time="0.008" message="thread &apos;flaky&apos; (4857) panicked at src/lib.rs:4:22" type="test failure with exit code 101">thread &apos;flaky&apos; (4857) panicked at src/lib.rs:4:22:
assertion `left == right` failed
  left: &quot;1&quot;
 right: &quot;2&quot;
note: run with `RUST_BACKTRACE=1` environment variable to display a backtrace
                <system-out>
running 1 test
test flaky ... FAILED

failures:

failures:
    flaky

test result: FAILED. 0 passed; 1 failed; 0 ignored; 0 measured; 3 filtered out; finished in 0.00s

</system-out>
                <system-err>
thread &apos;flaky&apos; (4857) panicked at src/lib.rs:4:22:
assertion `left == right` failed
  left: &quot;1&quot;
 right: &quot;2&quot;
note: run with `RUST_BACKTRACE=1` environment variable to display a backtrace
</system-err>
            </flakyFailure>
        </testcase>
        <testcase name="rate" classname="shop" timestamp="2027-01-02T18:15:25.720+00:00" time="0.011">
            <failure message="thread &apos;rate&apos; (4858) panicked at src/lib.rs:2:21" type="test failure with exit code 101">thread &apos;rate&apos; (4858) panicked at src/lib.rs:2:21:
rate &lt;is&gt; off
note: run with `RUST_BACKTRACE=1` environment variable to display a backtrace</failure>
            <rerunFailure timestamp="2027-01-02T18:15:25.736+00:00" time="0.010" message="thread &apos;rate&apos; (4863) panicked at src/lib.rs:2:21" type="test failure with exit code 101">thread &apos;rate&apos; (4863) panicked at src/lib.rs:2:21:
rate &lt;is&gt; off
note: run with `RUST_BACKTRACE=1` environment variable to display a backtrace
                <system-out>
running 1 test
test rate ... FAILED

failures:

failures:
    rate

test result: FAILED. 0 passed; 1 failed; 0 ignored; 0 measured; 3 filtered out; finished in 0.01s

</system-out>
                <system-err>
thread &apos;rate&apos; (4863) panicked at src/lib.rs:2:21:
rate &lt;is&gt; off
note: run with `RUST_BACKTRACE=1` environment variable to display a backtrace
</system-err>
            </rerunFailure>
            <system-out>
running 1 test
test rate ... FAILED

failures:

failures:
    rate

test result: FAILED. 0 passed; 1 failed; 0 ignored; 0 measured; 3 filtered out; finished in 0.00s

</system-out>
            <system-err>
thread &apos;rate&apos; (4858) panicked at src/lib.rs:2:21:
rate &lt;is&gt; off
note: run with `RUST_BACKTRACE=1` environment variable to display a backtrace
</system-err>
        </testcase>
        <testcase name="total" classname="shop" timestamp="2027-01-02T18:15:25.739+00:00" time="0.008"/>
    </testsuite>
</testsuites>
