<?xml version="1.0" encoding="utf-8"?><testsuites name="pytest tests"><testsuite name="pytest" errors="1" failures="1" skipped="1" tests="6" time="0.029" timestamp="2027-01-02T18:11:46.384752+00:00"><testcase classname="test_cart" name="test_total" time="0.000" /><testcase classname="test_cart" name="test_each[a&amp;b]" time="0.000" /><testcase classname="test_cart" name="test_each[\xe9]" time="0.000" /><testcase classname="test_cart.TestTax" name="test_rate" time="0.000"><failure message="AssertionError: rate &lt;is&gt; off&#10;assert 1 &lt; 0">self = &lt;test_cart.TestTax object at 0x7f57513cffd0&gt;

&gt;   def test_rate(self): assert 1 &lt; 0, "rate &lt;is&gt; off"
                         ^^^^^^^^^^^^^^^^^^^^^^^^^^^^^
E   AssertionError: rate &lt;is&gt; off
E   assert 1 &lt; 0

test_cart.py:6: AssertionError</failure></testcase><testcase classname="test_cart" name="test_later" time="0.000"><skipped type="pytest.skip" message="unconditional skip">/shop/test_cart.py:7: unconditional skip</skipped></testcase><testcase classname="test_cart" name="test_saved" time="0.000"><error message="failed on setup with &quot;OSError: no database&quot;">@pytest.fixture
&gt;   def db(): raise OSError("no database")
              ^^^^^^^^^^^^^^^^^^^^^^^^^^^^
E   OSError: no database

test_cart.py:10: OSError</error></testcase></testsuite></testsuites>