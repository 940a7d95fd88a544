module toolwitness/tests/sealing

go 1.26.8

require golang.org/x/mod v0.44.0
