<?xml version="1.0" encoding="UTF-8"?>
<testsuite name="shop.TaxTest" tests="1" skipped="0" failures="1" errors="0" timestamp="2027-01-04T17:48:45.413Z" time="0.002">
  <properties/>
  <testcase name="initializationError" classname="shop.TaxTest" time="0.001">
    <failure message="java.lang.IllegalStateException: no database" type="java.lang.IllegalStateException">java.lang.IllegalStateException: no database
	at shop.TaxTest.connect(TaxTest.java:4)
</failure>
  </testcase>
  <system-out><![CDATA[]]></system-out>
  <system-err><![CDATA[]]></system-err>
</testsuite>
