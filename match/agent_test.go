package match_test

import (
	"strings"
	"testing"

	"github.com/polite/polite/match"
	"github.com/polite/polite/parse"
)

func TestAgent(t *testing.T) {
	for header, want := range map[string]string{
		"":                               "",
		" Fetcher (+https://a.test/bot)": "Fetcher",
		"curl/8.5.0":                     "curl",
		"mozilla/5.0 (Linux) AppleWebKit/1 (like Gecko; compatible; SeekBot/2; +a.test)": "SeekBot",
		"Mozilla/5.0 (X11; WebCRAWLER)":                                  "WebCRAWLER",
		"Mozilla/4.0 (Compatible; Reader/1; bot@a.test)":                 "Reader",
		"Mozilla/5.0 (X11) Gecko/1 (+https://a.test/spider.x)":           "Mozilla",
		"Mozilla/5.0 (compatible; Reader/1; a news crawler)":             "Reader",
		"Mozilla/5.0 (compatible; Reader; SeekSpider/1)":                 "SeekSpider",
		"Mozilla/5.0 (compatible; reader.test/1; +http://a.test/bot)":    "reader.test",
		"Mozilla/5.0 (compatible; me@a.test; Reader)":                    "Reader",
		"Mozilla/4.0 (compatible; MSIE 8.0; (a) b) Reader/1 Extra/2":     "Reader",
		"Mozilla/5.0 (X11; robot) Gecko/1 Odd/1 firefox/2 a.test Reader": "Reader",
		"Mozilla/5.0 Odd (KHTML, like Gecko) Reader":                     "Reader",
		"Mozilla/5.0 Reader/1 (like Gecko)":                              "Reader",
		"Mozilla/5.0 (X11) Odd/1 Chrome/1 Mobile Safari/2 Edg/3":         "Mozilla",
		"Mozilla/5.0 (compatible;)":                                      "Mozilla",
	} {
		if got := match.Agent(header); got != want {
			t.Errorf("Agent(%q) = %q, want %q", header, got, want)
		}
	}
}

func TestWhomAValueNames(t *testing.T) {
	for _, try := range []struct {
		value, agent string
		rfc, google  bool
	}{
		{"SEEKBOT", "seekbot", true, true},
		{"SeekBot/3.0", "SeekBot", true, true},
		{"SeekBot*", "SeekBot", true, true},
		{"SeekBot", "SeekBot/1.0", true, false},
		{"SeekBot", "Mozilla/5.0 (compatible; SeekBot/1.0)", true, false},
		{"Mozilla/5.0 (compatible; SeekBot/1.0)", "SeekBot", true, false},
		{"Mozilla/5.0 (compatible; SeekBot/1.0)", "Mozilla", false, true},
		{"Seek", "SeekBot", false, false},
		{"SeekBot-News", "SeekBot", false, false},
		{"*SeekBot*", "SeekBot", false, false},
		{"Seek Bot /2", "seek bot", true, false},
		{"Seek Bot", "Seek", true, true},
		{"Seek,Other", "Other", true, false},
		{"Seek/1 , Other Bot/2, Third", "other", true, false},
		{"Seek, Other [en]", "Other", true, false},
		{"Seek (a, Other)", "Other", false, false},
		{"Seek [a, Other]", "Other", false, false},
		{"Mozilla/5.0 SeekBot, Other", "Other", false, false},
		{"Seek", "Seek (+https://a.test/)", true, false},
		{"R2bot", "R2bot", true, false},
		{"R2bot", "R", false, true},
		{"*", "*", false, false},
	} {
		for dialect, want := range map[parse.Dialect]bool{parse.RFC: try.rfc, parse.Google: try.google} {
			if got := match.Compile(dialect.Bytes([]byte("User-agent: "+try.value)), try.agent).Explicit(); got != want {
				t.Errorf("%v: %q names %q: got %v", dialect, try.value, try.agent, got)
			}
		}
	}
}

func TestWhichGroupsApply(t *testing.T) {
	const text = "Disallow: /early\nUser-agent: * (all)\nCrawl-delay: 5\nDisallow: /star\nUser-agent: a\nDisallow: /a1\nUser-agent: b\nDisallow: /b\n" +
		"User-agent: A\nDisallow: /a2\nUser-agent: free\nDisallow:\nUser-agent: *\xA0\nDisallow: /odd"
	for _, try := range []struct {
		dialect parse.Dialect
		agents  []string
		want    string
	}{
		{parse.RFC, nil, "User-agent: *\nCrawl-delay: 5\nDisallow: /star\nDisallow: /odd\n"},
		{parse.Google, []string{"z"}, "User-agent: *\nCrawl-delay: 5\nDisallow: /star\n"},
		{parse.RFC, []string{"z", "a/1", "b"}, "User-agent: a\nDisallow: /a1\nDisallow: /a2\n"},
		{parse.Google, []string{"b", "a"}, "User-agent: b\nDisallow: /a1\nDisallow: /b\nDisallow: /a2\n"},
		{parse.RFC, []string{"free"}, "User-agent: free\n"},
	} {
		if got := match.Compile(try.dialect.Bytes([]byte(text)), try.agents...).File().String(); got != try.want {
			t.Errorf("%v, %q: got %q", try.dialect, try.agents, got)
		}
	}
}

func TestWildcardInAList(t *testing.T) {
	for _, value := range []string{"Seek, *", "*,Seek", "* , Seek"} {
		text := "User-agent: " + value + "\nDisallow: /"
		if compile(text, "Other").Allowed("/") || !compile(text, "Seek").Explicit() {
			t.Errorf("%q doesn't address both Seek and everybody else", value)
		}
	}
}

func TestAgentDoesNotAllocate(t *testing.T) {
	for _, header := range []string{"MyBot/1.0", "Mozilla/5.0 (compatible; MSIE 9.0; robot) Gecko/1 Reader/1"} {
		if n := testing.AllocsPerRun(10, func() { match.Agent(header) }); n > 0 {
			t.Errorf("%s: %v allocations", header, n)
		}
	}
}

func FuzzAgent(f *testing.F) {
	f.Add("Mozilla/5.0 (compatible; MSIE 9.0; (robot)) Gecko/1\u00A0Reader/1")
	f.Fuzz(func(t *testing.T, header string) {
		if name := match.Agent(header); name != "Mozilla" && !strings.Contains(header, name) || strings.ContainsAny(name, " /(;,") {
			t.Errorf("Agent(%q) = %q", header, name)
		}
	})
}
