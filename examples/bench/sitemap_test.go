package bench

import (
	"bytes"
	"encoding/xml"
	"fmt"
	"testing"
	"time"

	"github.com/polite/polite/sitemap"
)

// fullSitemap returns a file whose entries have all four fields of the protocol.
func fullSitemap(entries int) []byte {
	file := []byte(xml.Header + `<urlset xmlns="http://www.sitemaps.org/schemas/sitemap/0.9">` + "\n")
	changed := time.Date(2025, 1, 1, 0, 0, 0, 0, time.FixedZone("", 2*60*60))
	for i := range entries {
		file = fmt.Appendf(file, `  <url>
    <loc>https://shop.example/garden/tools/item-%d?colour=green&amp;size=%d</loc>
    <lastmod>%s</lastmod>
    <changefreq>weekly</changefreq>
    <priority>0.%d</priority>
  </url>
`, i, i%7, changed.Add(time.Duration(i)*time.Minute).Format(time.RFC3339), i%10)
	}
	return append(file, "</urlset>\n"...)
}

func readWithSitemap(file []byte) (dated int) {
	for e, err := range sitemap.Read(bytes.NewReader(file), "https://shop.example/sitemap.xml") {
		if err == nil && !e.LastMod.IsZero() {
			dated++
		}
	}
	return dated
}

func readWithXML(file []byte) (dated int) {
	type entry struct {
		URL        string    `xml:"loc"`
		LastMod    time.Time `xml:"lastmod"`
		ChangeFreq string    `xml:"changefreq"`
		Priority   float64   `xml:"priority"`
	}
	decoder := xml.NewDecoder(bytes.NewReader(file))
	for t, err := decoder.Token(); err == nil; t, err = decoder.Token() {
		if tag, ok := t.(xml.StartElement); ok && tag.Name.Local == "url" {
			var e entry
			if decoder.DecodeElement(&e, &tag) == nil && !e.LastMod.IsZero() {
				dated++
			}
		}
	}
	return dated
}

func BenchmarkSitemap(b *testing.B) {
	const entries = 50_000
	file := fullSitemap(entries)
	run := func(name string, read func([]byte) int) {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				if got := read(file); got != entries {
					b.Fatalf("read %d entries, want %d", got, entries)
				}
			}
			reportEach(b, entries, "entry")
		})
	}
	run("polite", readWithSitemap)
	run("xml", readWithXML)
}
