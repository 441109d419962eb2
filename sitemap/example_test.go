package sitemap_test

import (
	"context"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing/fstest"
	"time"

	"github.com/polite/polite"
	"github.com/polite/polite/sitemap"
)

func ExampleWalk() {
	server := httptest.NewServer(http.FileServerFS(fstest.MapFS{
		"robots.txt": {Data: []byte("Sitemap: /index.xml")},
		"index.xml":  {Data: []byte("<sitemapindex><sitemap><loc>/news.xml</loc></sitemap></sitemapindex>")},
		"news.xml": {Data: []byte(`<urlset>
			<url><loc>/old</loc><lastmod>2019-04-01</lastmod></url>
			<url><loc>/new</loc><lastmod>2026-04-01</lastmod></url>
		</urlset>`)},
	}))
	defer server.Close()
	ctx, site := context.Background(), server.URL
	lastCrawl := time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)

	client := polite.Wrap(nil, polite.Options{UserAgent: "MyBot/1.0", Timeout: 5 * time.Minute})
	for page, err := range sitemap.Walk(ctx, client, site, sitemap.Options{Since: lastCrawl}) {
		if err != nil {
			log.Print(err) // about one file; the walk goes on
			continue
		}
		fmt.Println(strings.TrimPrefix(page.URL, site))
	}
	// Output: /new
}

func ExampleRead() {
	file := strings.NewReader(`<urlset>
		<url><loc>/search?q=tea&copy=1</loc><priority>0.8</priority></url>
		<url><loc>https://example.com/about</loc></url>
		<url><loc>https://example.com/cont`)

	for entry, err := range sitemap.Read(file, "https://example.com/sitemap.xml") {
		if err != nil {
			fmt.Println(err)
			break
		}
		fmt.Println(entry.URL, entry.Priority)
	}
	// Output:
	// https://example.com/search?q=tea&copy=1 0.8
	// https://example.com/about 0.5
	// sitemap: https://example.com/sitemap.xml: the file is cut short: unexpected EOF
}
