package bench

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/polite/polite/match"
	"github.com/polite/polite/parse"
	"github.com/polite/polite/terms"
)

const robotsMeta = `<meta name="robots" content="index, follow, max-image-preview:large, noai">`

func benchmarkHTML(b *testing.B, page string) {
	b.SetBytes(int64(len(page)))
	for b.Loop() {
		if all, err := terms.FromHTML(strings.NewReader(page), agent); err != nil || len(all) != 4 {
			b.Fatalf("got %v, %v", all, err)
		}
	}
}

func BenchmarkTerms(b *testing.B) {
	head := `<!doctype html><html><head><title>News</title>` + strings.Repeat(`<meta property="og:title" content="The news of the day">`, 20) +
		"<script>" + strings.Repeat("if (a < b) { count++ }\n", 300) + "</script>"
	const story = `<div class="story"><a href="/news/2026/12/title">A title</a><p>The first few words of the story, and a few more.</p></div>`
	body := "</head><body>" + strings.Repeat(story, (100_000-len(head))/len(story))
	b.Run("html/head", func(b *testing.B) { benchmarkHTML(b, head+robotsMeta+body) })
	b.Run("html/end", func(b *testing.B) { benchmarkHTML(b, head+body+robotsMeta) })

	for _, c := range []struct{ name, robots, tag string }{
		{"silent", "", ""},
		{"speaking", "Content-Signal: search=yes, ai-train=no\n", "noindex, max-snippet:50"},
	} {
		policy := match.Compile(parse.Bytes([]byte("User-agent: *\n"+c.robots+"Disallow: /cart\n")), agent)
		header := http.Header{}
		for _, name := range strings.Fields("Age Cache-Control Content-Length Content-Type Date Etag Last-Modified Server Set-Cookie Vary") {
			header.Set(name, "x")
		}
		if c.tag != "" {
			header.Set("X-Robots-Tag", c.tag)
		}
		b.Run("robots+header/"+c.name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				terms.FromRobots(policy, "/news/2026/12/title?page=2")
				terms.FromHeader(header, agent)
			}
		})
	}
}

// BenchmarkHostileHTML has one tag with 100,000 attributes, and then small tags up to 2 MiB.
func BenchmarkHostileHTML(b *testing.B) {
	var page strings.Builder
	page.WriteString("<p")
	for i := range 100_000 {
		fmt.Fprintf(&page, " a%d", i)
	}
	page.WriteString(">")
	page.WriteString(strings.Repeat("<p a>", (2<<20-page.Len()-len(robotsMeta))/len("<p a>")) + robotsMeta)
	benchmarkHTML(b, page.String())
}
