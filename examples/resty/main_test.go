package main

import (
	"testing"

	"github.com/polite/polite/examples/internal/demotest"
)

func TestRetriesArePacedAndRefusalsAreFinal(t *testing.T) {
	demotest.Check(t, crawl, 4, "/flaky: 200 on try 2", "/cart: refused on try 1")
}
