package main

import (
	"testing"

	"github.com/polite/polite/examples/internal/demotest"
)

func TestMetrics(t *testing.T) {
	demotest.Check(t, crawl, 4,
		`polite_events_total{kind="fetched",reason=""} 1`,
		`polite_events_total{kind="refused",reason=""} 1`,
		`polite_events_total{kind="paused",reason=""} 1`,
		`polite_events_total{kind="waited",reason="pause"} 1`,
		"polite_wait_seconds_sum 2\n",
		"polite_sent_total 4\n",
	)
}
