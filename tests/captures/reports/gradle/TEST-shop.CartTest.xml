<?xml version="1.0" encoding="UTF-8"?>
<testsuite name="shop.CartTest" tests="3" skipped="0" failures="0" errors="0" timestamp="2027-01-04T17:48:45.219Z" time="0.114">
  <properties/>
  <testcase name="[1] a&amp;b" classname="shop.CartTest" time="0.041"/>
  <testcase name="[1] a&amp;b" classname="shop.CartTest" time="0.009"/>
  <testcase name="total()" classname="shop.CartTest" time="0.003"/>
  <system-out><![CDATA[<testcase name="z"/> ]]]]><![CDATA[>
]]></system-out>
  <system-err><![CDATA[]]></system-err>
</testsuite>
