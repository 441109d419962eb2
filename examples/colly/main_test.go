package main

import (
	"testing"

	"github.com/polite/polite/examples/internal/demotest"
)

func TestColly(t *testing.T) {
	demotest.Check(t, crawl, 7, "disallowed /cart", "disallowed /staff/payroll", "fetched    /products/3")
}
