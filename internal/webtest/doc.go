// Package webtest holds the tests that watch a whole Transport from the
// server's side. They share the fake web of web_test.go.
package webtest
