<?xml version="1.0" encoding="UTF-8"?>
<testsuites tests="4" failures="1" errors="0" time="12.274747">
	<testsuite tests="0" failures="0" time="0.000000" name="" timestamp="2027-01-04T17:51:52Z">
	</testsuite>
	<testsuite tests="4" failures="0" time="0.003000" name="shop/cart" timestamp="2027-01-04T17:51:52Z">
		<testcase classname="shop/cart" name="TestLater" time="0.000000">
			<skipped message="=== RUN   TestLater&#xA;    cart_test.go:4: &#xA;--- SKIP: TestLater (0.00s)&#xA;"></skipped>
		</testcase>
		<testcase classname="shop/cart" name="TestTotal/a_b" time="0.000000"></testcase>
		<testcase classname="shop/cart" name="TestTotal/a_b#01" time="0.000000"></testcase>
		<testcase classname="shop/cart" name="TestTotal" time="0.000000"></testcase>
	</testsuite>
	<testsuite tests="0" failures="0" time="0.000000" name="shop/tax" timestamp="2027-01-04T17:51:52Z">
		<testcase classname="" name="TestMain" time="0.000000">
			<failure message="Failed" type="">FAIL&#x9;shop/tax [build failed]&#xA;</failure>
		</testcase>
	</testsuite>
</testsuites>