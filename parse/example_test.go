package parse_test

import (
	"fmt"
	"log"
	"strings"

	"github.com/polite/polite/parse"
)

func ExampleBytes() {
	file := parse.Bytes([]byte("User-agent: *\nDisalow: /cart\nContent-Signal: ai-train=no\n"))
	fmt.Println(file.Groups[0].Rules, file.Groups[0].Other)
	for _, d := range file.Diagnostics {
		fmt.Printf("line %d, %s: %s\n", d.Line, d.Code, d.Message)
	}
	// Output:
	// [Disallow: /cart] [{Content-Signal ai-train=no 3}]
	// line 2, typo: "Disalow" was read as Disallow, but other crawlers may skip it; write Disallow
}

func ExampleFile_String() {
	file, err := parse.Reader(strings.NewReader("useragent: *\ndisallow /tmp # scratch\ncrawl delay: 1,5"))
	if err != nil {
		log.Fatal(err)
	}
	fmt.Print(file)
	// Output:
	// User-agent: *
	// Crawl-delay: 1.5
	// Disallow: /tmp
}
