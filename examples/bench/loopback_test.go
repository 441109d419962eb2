package bench

import (
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/polite/polite"
)

// BenchmarkLoopback times a real request with and without polite. The two take
// turns and the medians are compared, so that a noisy machine upsets both alike.
func BenchmarkLoopback(b *testing.B) {
	page := strings.Repeat("<p>text</p>\n", 1000)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/robots.txt" {
			_, _ = io.WriteString(w, string(typical))
		} else {
			_, _ = io.WriteString(w, page)
		}
	}))
	defer server.Close()
	clients := [2]*http.Client{server.Client(), polite.Wrap(server.Client(), polite.Options{UserAgent: agent + "/1.0"})}
	var took [2][]time.Duration
	for b.Loop() {
		for i, client := range clients {
			start := time.Now()
			resp, err := client.Get(server.URL + typicalPath)
			if err != nil {
				b.Fatal(err)
			}
			_, _ = io.Copy(io.Discard, resp.Body)
			_ = resp.Body.Close()
			took[i] = append(took[i], time.Since(start))
		}
	}
	median := func(all []time.Duration) float64 { slices.Sort(all); return float64(all[len(all)/2]) }
	without, with := median(took[0]), median(took[1])
	b.ReportMetric(without, "ns-without")
	b.ReportMetric(with, "ns-with")
	b.ReportMetric(100*(with/without-1), "%-more")
}
