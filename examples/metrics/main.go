// Metrics turns polite's events and counters into Prometheus metrics, and
// prints them after a short crawl of the demo site.
package main

import (
	"errors"
	"io"
	"net/http"
	"os"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/common/expfmt"
	"github.com/polite/polite"
	"github.com/polite/polite/examples/internal/demo"
)

func main() { demo.Run(os.Stdout, crawl) }

// newTransport labels nothing by host or URL, since those grow without bound.
func newTransport(base http.RoundTripper, registry prometheus.Registerer) *polite.Transport {
	metrics := promauto.With(registry)
	events := metrics.NewCounterVec(prometheus.CounterOpts{
		Name: "polite_events_total", Help: "Events, by kind and by the reason for a wait.",
	}, []string{"kind", "reason"})
	waits := metrics.NewHistogram(prometheus.HistogramOpts{
		Name: "polite_wait_seconds", Help: "Time that requests spent in a queue.", Buckets: []float64{0.1, 1, 10, 100},
	})
	transport := polite.NewTransport(base, polite.Options{
		UserAgent: demo.UserAgent,
		OnEvent: func(e polite.Event) {
			events.WithLabelValues(string(e.Kind), string(e.Reason)).Inc()
			if e.Kind == polite.EventWaited {
				waits.Observe(e.Duration.Seconds())
			}
		},
	})
	metrics.NewCounterFunc(prometheus.CounterOpts{Name: "polite_sent_total", Help: "Requests that were given a turn."},
		func() float64 { return float64(transport.Stats().Sent) })
	return transport
}

func crawl(out io.Writer, base http.RoundTripper, site string) error {
	registry := prometheus.NewRegistry() // a real crawler serves it with promhttp.HandlerFor
	client := &http.Client{Transport: newTransport(base, registry)}
	for _, path := range []string{"/", "/cart", "/busy", "/about", "/products"} {
		if resp, err := client.Get(site + path); err == nil {
			_ = resp.Body.Close()
		} else if !errors.Is(err, polite.ErrDisallowed) {
			return err
		}
	}
	families, err := registry.Gather()
	for _, family := range families {
		if _, err := expfmt.MetricFamilyToText(out, family); err != nil {
			return err
		}
	}
	return err
}
