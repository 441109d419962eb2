package match_test

import (
	"fmt"
	"runtime"
	"strings"
	"testing"

	"github.com/polite/polite/match"
	"github.com/polite/polite/parse"
)

func TestSignals(t *testing.T) {
	const star, named = "User-agent: *\n", "User-agent: bot\n"
	const no, yes = "Content-Signal: search=no\n", "Content-Signal: search=yes\n"
	for _, try := range []struct{ text, url, want string }{
		{star + "Noindex: /", "/", "[]"},
		{no + star + yes, "/", "[{search no 1}]"},
		{no + named + yes, "/", "[{search yes 3}]"},
		{star + no + named + yes + "Allow: /", "/", "[{search yes 4}]"},
		{star + no + "Allow: /\n" + named + "Content-Usage: /a search=y", "/b", "[{search no 2}]"},
		{star + "Content-Usage: /long search=n\nAllow: /\n" + named + yes, "/long", "[{search yes 5}]"},
		{star + no + "Allow: /\n" + named + "Content-Signal: search=maybe", "/", "[{search no 2} {search maybe 5}]"},
		{"User-agent: other\n" + no + named + "Disallow: /", "/", "[]"},
		{"Content-Signal: /a ai-train=no search=no\nContent-Usage: /a/b Train-AI=Y", "/a/b", "[{search no 1} {train-ai Y 2}]"},
		{"Content-Signal: search=yes search=no search=n", "/", "[{search no 1}]"},
		{"Content-Signal: /é, search=no", "https://a.test/%c3%a9", "[{search no 1}]"},
		{"Content-Signal: *?a=b,c$ search=no", "/?a=b%2Cc#top", "[{search no 1}]"},
		{"Content-Signal: /a$ search=no", "/ab", "[]"},
		{yes + "Content-Signal: /in search=no", "/out/../in", "[{search no 2}]"},
		{yes + "Content-Signal: /out search=no", "/out/../in", "[{search no 2}]"},
		{"License: a\nLicense:\n" + star + "License: b\nAllow: /\n" + named + yes + "User-agent: other\nlicense: c", "/", "[{license a 1} {search yes 7} {license c 9}]"},
	} {
		p := compile(try.text, "bot")
		for _, p := range []*match.Policy{p, match.Compile(p.File(), "bot")} {
			if got := fmt.Sprint(p.Signals(try.url)); got != try.want {
				t.Errorf("%q on %s: got %s, want %s", try.text, try.url, got, try.want)
			}
		}
	}
}

func TestSignalsInTheGoogleDialect(t *testing.T) {
	p := match.Compile(parse.Google.Bytes([]byte("User-agent: *\nContent-Signal: /é search=no")))
	if len(p.Signals("a.test/%C3%A9")) != 1 || len(p.Signals("/é")) != 0 {
		t.Error("the pattern isn't matched as Google matches a Disallow")
	}
}

func TestJunkNamesNeverPushOutAUse(t *testing.T) {
	var line strings.Builder
	for i := range 500 {
		fmt.Fprintf(&line, "name%d=x ", i)
	}
	if got := compile("Content-Signal: " + line.String() + "search=no").Signals("/"); len(got) != 33 || got[0].Name != "search" {
		t.Errorf("got %v", got)
	}
}

func TestSignalsStayInTheGroupsOther(t *testing.T) {
	f := compile("Content-Signal: a=1\nUser-agent: *\nContent-Signal: a=2\nUser-agent: bot\nContent-Signal: a=3\nAllow: /\nUser-agent: *\nContent-Signal: a=4", "bot").File()
	if got, want := fmt.Sprint(f.Groups[0].Other, f.Other), "[{Content-Signal a=1 1} {Content-Signal a=2 3} {Content-Signal a=3 5}] [{Content-Signal a=4 8}]"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestSizeCountsSignals(t *testing.T) {
	text := "#" + strings.Repeat("x", 50_000) + "\nUser-agent: *\n" + strings.Repeat("Content-Signal: /é/path search=no, ai-train=yes\n", 30) +
		"Allow: /\nUser-agent: bot\n" + strings.Repeat("License: https://a.test/license.xml\n", 30)
	policies, before := make([]*match.Policy, 300), heap()
	for i := range policies {
		policies[i] = compile(text, "bot")
	}
	if kept, size := (heap()-before)/len(policies), policies[0].Size(); size < kept*9/10 || size > kept*5/4 {
		t.Errorf("Size = %d, and a policy keeps %d bytes", size, kept)
	}
	runtime.KeepAlive(policies)
}
