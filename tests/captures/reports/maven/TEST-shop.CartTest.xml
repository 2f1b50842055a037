<?xml version="1.0" encoding="UTF-8"?>
<testsuite xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance" xsi:noNamespaceSchemaLocation="https://maven.apache.org/surefire/maven-surefire-plugin/xsd/surefire-test-report.xsd" name="shop.CartTest" time="0.113" tests="5" errors="2" skipped="0" failures="1">
  <testcase name="flaky" classname="shop.CartTest" time="0.012">
    <flakyFailure message="expected:&lt;2&gt; but was:&lt;1&gt;" type="java.lang.AssertionError">
      <stackTrace><![CDATA[java.lang.AssertionError: expected:<2> but was:<1>
	at shop.CartTest.flaky(CartTest.java:1)
]]></stackTrace>
    </flakyFailure>
  </testcase>
  <testcase name="saved" classname="shop.CartTest" time="0.005">
    <error message="no database" type="java.lang.IllegalStateException">java.lang.IllegalStateException: no database
	at shop.CartTest.saved(CartTest.java:1)
</error>
    <rerunError message="no database" type="java.lang.IllegalStateException">
      <stackTrace>java.lang.IllegalStateException: no database
	at shop.CartTest.saved(CartTest.java:1)
</stackTrace>
    </rerunError>
  </testcase>
  <testcase name="total" classname="shop.CartTest" time="0"/>
</testsuite>