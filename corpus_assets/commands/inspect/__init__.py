"""`corpus explain`, `sample` and `diff`: look documents up in a release."""
