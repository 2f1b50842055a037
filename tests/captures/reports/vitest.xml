<?xml version="1.0" encoding="UTF-8" ?>
<testsuites name="vitest tests" tests="3" failures="1" errors="0" time="0.010321425">
    <testsuite name="cart.test.js" timestamp="2027-01-02T18:11:51.033Z" tests="3" failures="1" errors="0" skipped="1" time="0.010321425">
        <testcase classname="cart.test.js" name="total" time="0.000516731">
        </testcase>
        <testcase classname="cart.test.js" name="tax &gt; rate" time="0.009086663">
            <failure message="rate &lt;is&gt; off: expected 1 to be +0 // Object.is equality" type="AssertionError">
AssertionError: rate &lt;is&gt; off: expected 1 to be +0 // Object.is equality

- Expected
+ Received

- 0
+ 1

 ❯ cart.test.js:3:73
            </failure>
        </testcase>
        <testcase classname="cart.test.js" name="tax &gt; later" time="0">
            <skipped/>
        </testcase>
    </testsuite>
</testsuites>
