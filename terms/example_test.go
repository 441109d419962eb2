package terms_test

import (
	"fmt"
	"log"
	"net/http"
	"strings"

	"github.com/polite/polite/match"
	"github.com/polite/polite/parse"
	"github.com/polite/polite/terms"
)

func Example() {
	policy := match.Compile(parse.Bytes([]byte("User-agent: *\nContent-Signal: search=yes, ai-train=no\n")), "MyBot")
	header := http.Header{"X-Robots-Tag": {"noarchive"}}
	body := strings.NewReader(`<meta name="robots" content="nofollow">`)

	all, err := terms.FromHTML(body, "MyBot")
	if err != nil {
		log.Fatal(err)
	}
	all = append(all, terms.FromHeader(header, "MyBot")...)
	all = append(all, terms.FromRobots(policy, "https://example.com/page")...)
	if s, forbidden := all.Forbids(terms.AITrain); forbidden {
		fmt.Printf("%s=%s, in %s\n", s.Name, s.Value, s.Source) // ai-train=no, in robots.txt line 2
	}

	// Output: ai-train=no, in robots.txt line 2
}

func ExampleFromRobots() {
	policy := match.Compile(parse.Bytes([]byte("User-agent: *\nContent-Usage: train-ai=n\nContent-Usage: /blog/ train-ai=y\n")), "MyBot")
	for _, url := range []string{"/shop/", "/blog/"} {
		_, forbidden := terms.FromRobots(policy, url).Forbids(terms.AITrain)
		fmt.Println(url, forbidden)
	}
	// Output:
	// /shop/ true
	// /blog/ false
}

func ExampleFromHeader() {
	header := http.Header{"X-Robots-Tag": {"max-image-preview:none, OtherBot: noindex, MyBot: noai"}}
	for _, s := range terms.FromHeader(header, "MyBot") {
		fmt.Printf("%s %q forbids %v\n", s.Name, s.Value, s.Forbids)
	}
	// Output:
	// max-image-preview "none" forbids []
	// noai "" forbids [ai-input ai-train]
}

func ExampleFromHTML() {
	all, err := terms.FromHTML(strings.NewReader(`<meta name="robots" content="noindex, follow">`))
	if err != nil {
		log.Fatal(err)
	}
	_, noSearch := all.Forbids(terms.Search)
	_, noFollow := all.Forbids(terms.Follow)
	fmt.Println(noSearch, noFollow)
	// Output: true false
}
