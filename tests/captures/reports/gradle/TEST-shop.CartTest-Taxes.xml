<?xml version="1.0" encoding="UTF-8"?>
<testsuite name="shop.CartTest$Taxes" tests="2" skipped="1" failures="1" errors="0" timestamp="2027-01-04T17:48:45.350Z" time="0.025">
  <properties/>
  <testcase name="rate()" classname="shop.CartTest$Taxes" time="0.023">
    <failure message="org.opentest4j.AssertionFailedError: rate &lt;is&gt; off" type="org.opentest4j.AssertionFailedError">org.opentest4j.AssertionFailedError: rate &lt;is&gt; off
	at shop.CartTest$Taxes.rate(CartTest.java:10)
</failure>
  </testcase>
  <testcase name="later()" classname="shop.CartTest$Taxes" time="0.0">
    <skipped/>
  </testcase>
  <system-out><![CDATA[]]></system-out>
  <system-err><![CDATA[]]></system-err>
</testsuite>
