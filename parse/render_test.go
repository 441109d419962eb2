package parse_test

import (
	"encoding/json"
	"reflect"
	"strconv"
	"strings"
	"testing"

	"github.com/polite/polite/parse"
)

func TestRenderingAFileBuiltByHand(t *testing.T) {
	f := parse.File{Groups: []parse.Group{
		{Agents: []string{"a"}, Paces: []parse.Pace{{Agents: []string{"a"}}}},
		{Rules: []parse.Rule{{Pattern: "/nobody"}}},
		{Agents: []string{"b"}, Rules: []parse.Rule{{Pattern: "/x#y\nAllow: /"}}},
	}}
	if got, want := f.String(), "User-agent: a\nDisallow:\n\n\nUser-agent: b\nDisallow: /x%23y%0AAllow: /\n"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestRenderingKeepsABreakInAPattern(t *testing.T) {
	f := parse.File{Groups: []parse.Group{{Agents: []string{"a"}, Rules: []parse.Rule{{Pattern: "/<br>"}}}}}
	if got, want := f.String(), "User-agent: a\nDisallow: /<br%3E\n"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestJSON(t *testing.T) {
	f := parse.Google.Bytes([]byte(everything))
	data, err := json.Marshal(f)
	const pace = `{"agents":["a","b"],"line":5,"crawl_delay":2,"request_rates":[{"count":3,"period":120,"window":"0100-0230"}],"visit_times":["2200-0400"]}`
	if err != nil || !strings.Contains(string(data), pace) || !strings.HasPrefix(string(data), `{"dialect":"google",`) {
		t.Errorf("got %s, %v", data, err)
	}
	var back *parse.File
	if err := json.Unmarshal(data, &back); err != nil || !reflect.DeepEqual(back, f) {
		t.Errorf("it came back as %#v, %v", back, err)
	}
	for _, bad := range []string{`{"dialect":"bing"}`, `{"groups":[{"paces":[{"crawl_delay":-1}]}]}`, `{"groups":[{"paces":[{"visit_times":["noon"]}]}]}`} {
		if json.Unmarshal([]byte(bad), new(parse.File)) == nil {
			t.Errorf("%s was accepted", bad)
		}
	}
}

// FuzzBytes checks that any input parses, that its diagnostics are fit to
// print, and that rendering loses nothing that a second rendering would show.
func FuzzBytes(f *testing.F) {
	for _, seed := range []string{everything, "\xFF\xFEU\x00", "User-agent a\rCrawl delay:1,5\rUser_Agent:b\rallow /\x00", "<html>\nx: y", "User-agent: a, b<br>\nContent-Signal: a=b\n\n\uFEFFUser-agent: *\nCrawl-delay: 1\nContent Usage c=d\nAllow: /\nDisallow: /"} {
		f.Add([]byte(seed), false)
		f.Add([]byte(seed), true)
	}
	f.Fuzz(func(t *testing.T, data []byte, google bool) {
		dialect := map[bool]parse.Dialect{true: parse.Google}[google]
		file := dialect.Bytes(data)
		line := 1
		for _, d := range file.Diagnostics {
			if d.Line < line || d.Code == "" || strings.ContainsFunc(d.Message, func(r rune) bool { return !strconv.IsPrint(r) }) {
				t.Errorf("after line %d comes %#v", line, d)
			}
			line = d.Line
		}
		if _, err := json.Marshal(file); err != nil {
			t.Error(err)
		}
		if first := file.String(); dialect.Bytes([]byte(first)).String() != first {
			t.Errorf("%q renders as %q", first, dialect.Bytes([]byte(first)))
		}
	})
}
