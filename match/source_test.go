package match_test

import (
	"testing"

	"github.com/polite/polite/match"
)

func TestCovers(t *testing.T) {
	for url, want := range map[string]bool{
		"https://straße.test/a": true, "HTTPS://ann@XN--strae-oqa.test.:443?q": true, "/a": true, "?q": true, "https://straße.test/100%": true,
		"http://straße.test/": false, "https://straße.test:80/": false, "https://www.straße.test/": false, "straße.test/a": false, "https://": false,
	} {
		if got := match.Covers("https://straße.test/robots.txt", url); got != want {
			t.Errorf("%s: got %v", url, got)
		}
	}
	if !match.Covers("ftp://[::1]/robots.txt", "ftp://[0::1]:21/") || match.Covers("/robots.txt", "https://a.test/") {
		t.Error("wrong about FTP, or about a relative robots.txt")
	}
}

func TestForStatus(t *testing.T) {
	for status, want := range map[int]string{200: "body", 299: "body", 301: "allow", 403: "allow", 499: "allow", 0: "ban", 101: "ban", 429: "ban", 500: "ban", 999: "ban"} {
		p, temporary := match.ForStatus(status)
		if (p == nil) != (want == "body") || temporary != (want == "ban") || p != nil && p.Allowed("/x") != (want == "allow") {
			t.Errorf("%d: got %v, %v; want %s", status, p, temporary, want)
		}
	}
}
