package match_test

import (
	"fmt"
	"reflect"
	"runtime"
	"strings"
	"testing"

	"github.com/polite/polite/match"
	"github.com/polite/polite/parse"
)

func compile(text string, agents ...string) *match.Policy {
	return match.Compile(parse.Bytes([]byte(text)), agents...)
}

func TestVerdicts(t *testing.T) {
	const yes, no = true, false
	long := "/" + strings.Repeat("folder/", 9)
	for _, try := range []struct {
		rules, url  string
		rfc, google bool
	}{
		{"Disallow: /shop", "https://u:p@a.test:1/shopping#x", no, no},
		{"Disallow: /shop", "/Shop", yes, yes},
		{"Disallow: /$", "https://a.test", no, no},
		{"Disallow: /?q", "https://a.test?q", no, no},
		{"Disallow: /$", "#top", no, no},
		{"Disallow: /$", "", no, no},
		{"Disallow:", "a.test/page", no, yes},
		{"Disallow: /p", "//a.test/p", yes, no},
		{"Disallow: //x", "http://a.test//x", no, no},
		{"Disallow: /;v", "http://a.test;v", yes, no},
		{"Disallow: shop", "/shop", yes, yes},
		{"Disallow: /", "/robots.txt#x", yes, no},
		{"Disallow: /", "/robots.txt?", no, no},
		{"Disallow: " + long, long + "x", no, no},
		{"Disallow: " + long + "x", long, yes, yes},

		{"Disallow: /a/b\nAllow: /a", "/a/b", no, no},
		{"Disallow: /ab\nAllow: /a*", "/ab", yes, yes},
		{"Disallow: /%61%62\nAllow: /ab", "/ab", yes, yes},
		{"Disallow: /*.gif$", "/a.gif?x", yes, yes},
		{"Disallow: /*.gif$", "/a.gif.gif", no, no},
		{"Disallow: /ab*ba$", "/aba", yes, yes},
		{"Disallow: /b*c", "/a/bc", yes, yes},
		{"Disallow: *c**$", "/abcd", no, no},
		{"Disallow: /*?", "/list?", no, no},
		{"Disallow: /*?a=1", "/?b=2&a=1", yes, yes},
		{"Disallow: /*needle", "/" + strings.Repeat("n", 60) + "needle" + long, no, no},
		{"Disallow: /" + strings.Repeat("*o", 40) + "*k", "/k" + strings.Repeat("o", 500), yes, yes},

		{"Disallow: /größe", "/gr%c3%b6%C3%9Fe", no, yes},
		{"Disallow: /gr%c3%b6", "/gr%C3%B6", no, no},
		{"Disallow: /%7Ebob", "/~b%6fb", no, yes},
		{"Disallow: /x%2fy", "/x/y", yes, yes},
		{"Disallow: /two words", "/two%20words", no, yes},
		{"Disallow: /(it's)![]", "/%28it%27s%29%21%5B%5D", no, yes},
		{"Disallow: /100%", "/100%25", no, no},
		{"Disallow: /%2a", "/*", no, yes},
		{"Disallow: /%2a", "/x", yes, yes},
		{"Disallow: /a$b", "/a%24b", no, yes},
		{"Disallow: /r?u=ftp://x", "/r?u=ftp%3a%2F%2Fx", no, yes},
		{"Disallow: /*?u=%2F", "/r?u=/", no, yes},
		{"Disallow: /r?n=1,2&to=a%40b", "/r?n=1%2c2&to=a@b", no, yes},
		{"Disallow: /1,2", "/1%2C2", yes, yes},
		{"Disallow: /*%2F", "/r?u=%2F", no, no},
		{"Disallow: /r*/", "/r?u=%2F", yes, yes},

		{"Disallow: /in", "/out/%2e%2E/in", no, yes},
		{"Disallow: /out", "/out/../in", no, no},
		{"Disallow: /a/$", "/a/b/..", no, yes},
		{"Disallow: /in", "/out?/../in", yes, yes},
		{"Disallow: /in", "/out/.../in", yes, yes},
		{"Disallow: /\nAllow: /d/index.html", "/d/", no, yes},
	} {
		for dialect, want := range map[parse.Dialect]bool{parse.RFC: try.rfc, parse.Google: try.google} {
			p := match.Compile(dialect.Bytes([]byte("User-agent: *\n"+try.rules)), "bot")
			if p.Allowed(try.url) != want || p.Match(try.url).Allowed != want {
				t.Errorf("%v: %q on %q: want %v", dialect, try.rules, try.url, want)
			}
		}
	}
}

func TestDecidingRuleIsAsWritten(t *testing.T) {
	p := compile("User-agent: *\nDisallow: /%7ea\nDisallow: /~a\nAllow: /é*\nDisallow: /b")
	for url, want := range map[string]parse.Rule{
		"/~a": {Pattern: "/%7ea", Line: 2}, "/%C3%A9": {Allow: true, Pattern: "/é*", Line: 4}, "/c/../b": {Pattern: "/b", Line: 5}, "/c": {},
	} {
		if got := p.Match(url).Rule; got != want {
			t.Errorf("%s: got %#v, want %#v", url, got, want)
		}
	}
}

func TestLastOfManyRulesCounts(t *testing.T) {
	var text strings.Builder
	for i := range 40_000 {
		fmt.Fprintf(&text, "Disallow: /item/%d/\n", i)
	}
	p := compile("User-agent: *\n" + text.String())
	for i := 0; i < 41_000; i += 37 {
		if got := p.Match(fmt.Sprintf("/item/%d/x", i)); got.Allowed != (i >= 40_000) || !got.Allowed && got.Rule.Line != i+2 {
			t.Fatalf("item %d: got %+v", i, got)
		}
	}
}

func TestFileForOneAgent(t *testing.T) {
	f := compile("License: x\nUser-agent: a\nUser-agent: b\nDisallow: /1\nDisallow: never\nCrawl-delay: 2\nUser-agent: *\nDisallow: /2\nNoindex: /3\n"+
		"User-agent: A\nAllow: /4\nContent-Usage: train-ai=n\nHost: h\nSitemap: s\nClean-param: c&d", "a").File()
	want := "User-agent: a\nCrawl-delay: 2\nDisallow: /1\nAllow: /4\nLicense: x\nContent-Usage: train-ai=n\n\nSitemap: s\nHost: h\nClean-param: c&d\n"
	if f.String() != want || f.Groups[0].Line != 2 || f.Groups[0].Rules[1].Line != 11 {
		t.Errorf("got %#v", f)
	}
}

func TestPolicyIsImmutable(t *testing.T) {
	const text = "User-agent: *\nRequest-rate: 1/5 0100-0200\nVisit-time: 0100-0200\nNoindex: /\nDisallow: /\nClean-param: a\nSitemap: s"
	source := parse.Bytes([]byte(text))
	p := match.Compile(source)
	for _, f := range []*parse.File{source, p.File()} {
		pace := f.Groups[0].Paces[0]
		*pace.RequestRates[0].Window, pace.VisitTimes[0] = parse.Window{}, parse.Window{}
		f.Sitemaps[0], f.CleanParams[0].Params[0], f.Groups[0].Other[0].Key = "", "", ""
	}
	if !reflect.DeepEqual(p.File(), compile(text).File()) {
		t.Errorf("it became\n%v", p.File())
	}
}

func heap() int {
	var m runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&m)
	return int(m.HeapAlloc)
}

func TestSizeIsWhatIsKept(t *testing.T) {
	text := "User-agent: other\nDisallow: /" + strings.Repeat("x", 50_000) + "\nUser-agent: bot\nSitemap: s\nHost: h\nClean-param: a /b\nNoindex: /\nVisit-time: 0100-0200\n" +
		strings.Repeat("Disallow: /some/path\nAllow: /*é\n", 50)
	policies, before := make([]*match.Policy, 300), heap()
	for i := range policies {
		policies[i] = compile(text, "bot")
	}
	if kept, size := (heap()-before)/len(policies), policies[0].Size(); size < kept*9/10 || size > kept*5/4 || kept > 10_000 {
		t.Errorf("Size = %d, and a policy keeps %d bytes", size, kept)
	}
}

func TestMatchingDoesNotAllocate(t *testing.T) {
	p := compile("User-agent: *\nDisallow: /*.pdf$\nAllow: /docs")
	for _, url := range []string{"https://a.test/docs/a.pdf?x=1#y", "/.well-known/x", "/caf%C3%A9", "/"} {
		if n := testing.AllocsPerRun(10, func() { p.Match(url) }); n > 0 {
			t.Errorf("%s: %v allocations", url, n)
		}
	}
}
