package parse_test

import (
	"fmt"
	"strings"
	"testing"
)

func TestDiagnostics(t *testing.T) {
	const star = "User-agent: *\n"
	for _, try := range []struct{ text, want, advice string }{
		{star + "disallow: /a\n# fine\nNoindex: /b\nDisallow:", "", ""},
		{star + "Disalow: /a", "2 typo", "write Disallow"},
		{star + "Disallow /a", "2 missing-colon", `"Disallow: /a"`},
		{star + "Disallow: /a<br>\nDisallow: /<id>", "2 html-break", "remove it"},
		{"\uFEFF# CDN\n\uFEFF" + star, "2 byte-order-mark", "without one"},
		{"User-agent: a, b\nUser-agent: *,c\nUser-agent: d (e, f)\nUser-agent: g,", "1 agent-list, 2 agent-list", "for each"},
		{"Allow: /a\nCrawl-delay: 1", "1 outside-group, 2 outside-group", "User-agent: *"},
		{star + "Disallow: admin/", "2 never-matches", `"/admin/"`},
		{star + "Disallow: https://a.test/b?c", "2 never-matches", `"/b?c"`},
		{"Clean-param: a shop", "1 never-matches", `"/shop"`},
		{"User-agent: *bot*\nUser-agent:\nUser-agent: * x", "1 names-nobody, 2 names-nobody", "whole name"},
		{star + "Crawl-delay: \x1b[2J", "2 bad-value", `"\x1b[2J"`},
		{"Sitemap:\nHost:\nClean-param: &", "1 bad-value, 2 bad-value, 3 bad-value", "sitemap.xml"},
		{"User-agent: a\nCrawl-delay: 1\nUser-agent: b\nDisalow: /", "2 narrow-pace, 4 typo", `only "a"`},
		{"User-agent: a\nCrawl-delay: 1\nUser-agent: b\nCrawl-delay: 2", "", ""},
		{"Host: a\nHost: b", "2 repeated-host", "remove"},
		{star + "Disalllow: /a", "2 unknown-directive", "spelling"},
		{"https://a.test/map.xml\nkeep out: please", "1 bad-line, 2 bad-line", "Key: value"},
		{"\n<!DOCTYPE html>\n<style>\ncolor: red;\n</style>", "2 web-page", "plain text"},
		{strings.Repeat("#23456789\n", 51_200), "", ""},
		{strings.Repeat("#23456789\n", 51_202), "51201 too-large", "500 KiB"},
		{strings.Repeat("Clean-param: a\n", 1002), "1001 too-many-clean-params", "1,000"},
		{strings.Repeat("Noindex: /\n", 1002), "1001 too-many-directives", "1,000"},
	} {
		var got []string
		found := read(try.text).Diagnostics
		for _, d := range found {
			got = append(got, fmt.Sprint(d.Line, " ", d.Code))
		}
		if strings.Join(got, ", ") != try.want || len(found) > 0 && !strings.Contains(found[0].Message, try.advice) {
			t.Errorf("%.60q: got %v, want %s with %s", try.text, found, try.want, try.advice)
		}
	}
}
