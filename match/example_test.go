package match_test

import (
	"encoding/json"
	"fmt"
	"log"
	"net/http"
	"time"

	"github.com/polite/polite/match"
	"github.com/polite/polite/parse"
)

func ExampleCompile() {
	robots := []byte("User-agent: *\nCrawl-delay: 2\nDisallow: /*?sort=\n")

	policy := match.Compile(parse.Bytes(robots), "MyBot")
	result := policy.Match("https://example.com/shop?sort=price")
	fmt.Println(result.Allowed, result.Rule.Line, result.Rule) // false 3 Disallow: /*?sort=
	fmt.Println(policy.Interval(time.Now()))                   // 2s

	// Output:
	// false 3 Disallow: /*?sort=
	// 2s
}

func ExampleAgent() {
	fmt.Println(match.Agent("Mozilla/5.0 (compatible; MyBot/1.0; +https://example.com/bot)"))
	// Output: MyBot
}

func ExamplePolicy_Clean() {
	policy := match.Compile(parse.Bytes([]byte("Clean-param: sid /shop/")))
	fmt.Println(policy.Clean("/shop/hats?sid=42&page=2"))
	// Output: /shop/hats?page=2
}

func ExamplePolicy_File() {
	file := parse.Bytes([]byte("User-agent: *\nDisallow: /\nUser-agent: MyBot\nDisallow: /cart\n"))
	data, err := json.Marshal(match.Compile(file, "MyBot").File())
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%s\n", data)
	// Output: {"dialect":"rfc","groups":[{"agents":["MyBot"],"line":3,"rules":[{"allow":false,"pattern":"/cart","line":4}]}]}
}

func ExampleCovers() {
	fmt.Println(match.Covers("https://example.com/robots.txt", "https://EXAMPLE.com:443/a"))
	fmt.Println(match.Covers("https://example.com/robots.txt", "https://www.example.com/a"))
	// Output:
	// true
	// false
}

func ExampleForStatus() {
	status, body := http.StatusServiceUnavailable, []byte("come back later")

	policy, temporary := match.ForStatus(status)
	if policy == nil {
		policy = match.Compile(parse.Bytes(body), "MyBot")
	}
	fmt.Println(policy.Allowed("/"), temporary)
	// Output: false true
}
