// Frontier crawls many demo sites with a pool of two workers.
// One site is slow, and holds up none of the others.
package main

import (
	"fmt"
	"log"
	"net/url"
	"os"
	"time"

	"github.com/polite/polite"
	"github.com/polite/polite/examples/internal/demo"
)

func main() {
	sites := []*demo.Site{{Delay: 2 * time.Second}}
	for range 5 {
		sites = append(sites, &demo.Site{Delay: 200 * time.Millisecond})
	}
	var urls []*url.URL
	for _, site := range sites {
		server := site.Serve()
		defer server.Close()
		for _, path := range []string{"/", "/about", "/cart", "/products"} {
			urls = append(urls, &url.URL{Scheme: "http", Host: server.Listener.Addr().String(), Path: path})
		}
	}

	report, start := log.New(os.Stdout, "", 0), time.Now()
	client := polite.Wrap(nil, polite.Options{UserAgent: demo.UserAgent, Timeout: 10 * time.Second})
	crawl(client, urls, 2, func(url string, err error) {
		if err != nil {
			report.Printf("%.1fs %v", time.Since(start).Seconds(), err)
		} else {
			report.Printf("%.1fs fetched %s", time.Since(start).Seconds(), url)
		}
	})
	fmt.Println()
	for i, site := range sites {
		fmt.Printf("Server %d saw %v.\n", i+1, site.Report())
	}
}
