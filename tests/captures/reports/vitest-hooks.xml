<?xml version="1.0" encoding="UTF-8" ?>
<testsuites name="vitest tests" tests="12" failures="4" errors="0" time="0.065086694">
    <testsuite name="a.test.js" timestamp="2027-01-04T18:05:51.603Z" tests="9" failures="3" errors="0" skipped="3" time="0.006022377">
        <testcase classname="a.test.js" name="before &gt; x" time="0">
            <skipped/>
        </testcase>
        <testcase classname="a.test.js" name="before &gt; inner &gt; y" time="0">
            <skipped/>
        </testcase>
        <testcase classname="a.test.js" name="after &gt; x" time="0.000506355">
        </testcase>
        <testcase classname="a.test.js" name="outer &gt; deep &gt; x" time="0">
            <skipped/>
        </testcase>
        <testcase classname="a.test.js" name="twin" time="0.000079758">
        </testcase>
        <testcase classname="a.test.js" name="twin" time="0.000040921">
        </testcase>
        <testcase classname="a.test.js" name="before" time="0.004036998">
            <failure message="no db" type="Error">
Error: no db
 ❯ need a.test.js:2:38
            </failure>
        </testcase>
        <testcase classname="a.test.js" name="after" time="0.001179829">
            <failure message="no db" type="Error">
Error: no db
 ❯ need a.test.js:2:38
            </failure>
        </testcase>
        <testcase classname="a.test.js" name="deep" time="0.000229703">
            <failure message="no db" type="Error">
Error: no db
 ❯ need a.test.js:2:38
            </failure>
        </testcase>
    </testsuite>
    <testsuite name="b.test.js" timestamp="2027-01-04T18:05:51.626Z" tests="2" failures="1" errors="0" skipped="1" time="0.004255984">
        <testcase classname="b.test.js" name="x" time="0">
            <skipped/>
        </testcase>
        <testcase classname="b.test.js" name="b.test.js" time="0.004255984">
            <failure message="no db" type="Error">
Error: no db
 ❯ b.test.js:2:37
            </failure>
        </testcase>
    </testsuite>
    <testsuite name="c.test.js" timestamp="2027-01-04T18:05:51.630Z" tests="1" failures="0" errors="0" skipped="0" time="0.054808333">
        <testcase classname="c.test.js" name="x" time="0.054067499">
        </testcase>
    </testsuite>
</testsuites>
