<?xml version="1.0" encoding="UTF-8"?>
<testsuite xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance" xsi:noNamespaceSchemaLocation="https://maven.apache.org/surefire/maven-surefire-plugin/xsd/surefire-test-report.xsd" name="shop.TaxTest" time="0.002" tests="3" errors="0" skipped="1" failures="2">
  <testcase name="rate" classname="shop.TaxTest" time="0">
    <failure message="rate &lt;is&gt; off" type="java.lang.AssertionError"><![CDATA[java.lang.AssertionError: rate <is> off
	at shop.TaxTest.rate(TaxTest.java:1)
]]></failure>
    <rerunFailure message="rate &lt;is&gt; off" type="java.lang.AssertionError">
      <stackTrace><![CDATA[java.lang.AssertionError: rate <is> off
	at shop.TaxTest.rate(TaxTest.java:1)
]]></stackTrace>
    </rerunFailure>
  </testcase>
  <testcase name="later" classname="shop.TaxTest" time="0">
    <skipped/>
  </testcase>
</testsuite>