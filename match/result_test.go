package match_test

import (
	"fmt"
	"testing"

	"github.com/polite/polite/match"
	"github.com/polite/polite/parse"
)

func TestResultInWords(t *testing.T) {
	p := match.Compile(parse.Bytes([]byte("User-agent: *\nDisallow: /\x1b\nAllow: /a")), "any")
	for url, want := range map[string]string{
		"/%1B":   `disallowed by line 2, "Disallow: /\x1b"`,
		"/a":     `allowed by line 3, "Allow: /a"`,
		"/b":     "allowed, since no rule matches",
		"a.test": "disallowed, since it is neither a URL nor a path",
	} {
		if got := fmt.Sprint(p.Match(url)); got != want {
			t.Errorf("%s: got %s", url, got)
		}
	}
}
