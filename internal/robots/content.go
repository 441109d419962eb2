package robots

import (
	"bytes"
	"slices"
	"strings"

	"github.com/polite/polite/parse"
)

// isWebPage reports whether a body is HTML with no directive in it, such as a challenge or a "not found" page.
func isWebPage(body []byte) bool {
	start := bytes.ToLower(bytes.TrimLeft(body[:min(len(body), 1024)], "\uFEFF \t\r\n"))
	return (bytes.HasPrefix(start, []byte("<")) || bytes.Contains(start, []byte("<html"))) && !hasDirective(body)
}

// hasDirective isn't fooled by a script's line such as "userAgent: navigator.userAgent,".
func hasDirective(body []byte) bool {
	f := parse.Bytes(body)
	return slices.ContainsFunc(f.Sitemaps, func(url string) bool { return strings.HasPrefix(url, "http") || strings.HasPrefix(url, "/") }) ||
		slices.ContainsFunc(f.Groups, func(g parse.Group) bool { return len(g.Rules)+len(g.Paces) > 0 || slices.Contains(g.Agents, "*") })
}
