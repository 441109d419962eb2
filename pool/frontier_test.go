package pool

import (
	"fmt"
	"runtime"
	"testing"
)

// BenchmarkMemory reports what the frontier keeps, beyond the strings of the URLs.
// Maps and slices grow in steps, so it takes the worst of many sizes.
func BenchmarkMemory(b *testing.B) {
	for b.Loop() {
		var perURL, perHost float64
		for n := 20_000; n < 200_000; n += n / 10 {
			onOneHost := keptPerURL(n, "https://www.a-typical-name.example/%d")
			perURL = max(perURL, onOneHost)
			perHost = max(perHost, keptPerURL(n, "https://www.site-%06d.example.com/")-onOneHost)
		}
		b.ReportMetric(perURL, "B/URL")
		b.ReportMetric(perHost, "B/host")
	}
}

func keptPerURL(n int, format string) float64 {
	urls := make([]string, n)
	for i := range urls {
		urls[i] = fmt.Sprintf(format, i)
	}
	p := New(nil, Options{})
	before := liveBytes()
	p.Add(urls...)
	clear(urls) // The pool's copies take their place.
	kept := liveBytes() - before
	runtime.KeepAlive(p)
	runtime.KeepAlive(urls)
	return kept / float64(n)
}

func liveBytes() float64 {
	var m runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&m)
	return float64(m.HeapAlloc)
}
