package bench

import (
	"fmt"
	"math/rand/v2"
	"runtime"
	"strings"
	"testing"

	"github.com/polite/polite/match"
	"github.com/polite/polite/parse"
	"github.com/temoto/robotstxt"
)

// An engine compiles a file into its matcher.
type engine func(body []byte) (allowed func(string) bool)

func polites(body []byte) func(string) bool { return match.Compile(parse.Bytes(body), agent).Allowed }

func temotos(body []byte) func(string) bool {
	data, _ := robotstxt.FromBytes(body)
	return data.FindGroup(agent).Test
}

func onBoth(b *testing.B, f func(*testing.B, engine, []site)) {
	sites := loadSites(b)
	b.Run("polite", func(b *testing.B) { f(b, polites, sites) })
	b.Run("temoto", func(b *testing.B) { f(b, temotos, sites) })
}

func compileAll(compile engine, sites []site) []func(string) bool {
	matchers := make([]func(string) bool, len(sites))
	for i, s := range sites {
		matchers[i] = compile(s.body)
	}
	return matchers
}

func reportEach(b *testing.B, count int, unit string) {
	b.ReportMetric(float64(b.Elapsed())/float64(b.N*count), "ns/"+unit)
	b.ReportMetric(0, "ns/op")
}

func benchmarkCompile(b *testing.B, compile engine, sites []site) {
	for b.Loop() {
		compileAll(compile, sites)
	}
	reportEach(b, len(sites), "file")
}

func benchmarkMatch(b *testing.B, compile engine, sites []site) {
	matchers := compileAll(compile, sites)
	for b.Loop() {
		for i, s := range sites {
			for _, target := range s.targets {
				matchers[i](target)
			}
		}
	}
	reportEach(b, len(sites)*len(sites[0].targets), "URL")
}

func BenchmarkCompile(b *testing.B) { onBoth(b, benchmarkCompile) }
func BenchmarkMatch(b *testing.B)   { onBoth(b, benchmarkMatch) }

func BenchmarkMemory(b *testing.B) {
	onBoth(b, func(b *testing.B, compile engine, sites []site) {
		for b.Loop() {
			before := liveHeap()
			matchers := compileAll(compile, sites)
			b.ReportMetric((liveHeap()-before)/float64(len(sites)), "B/site")
			runtime.KeepAlive(matchers)
		}
		b.ReportMetric(0, "ns/op")
	})
}

// BenchmarkOneRule is where there is least to gain.
func BenchmarkOneRule(b *testing.B) {
	sites := []site{{[]byte("User-agent: *\nDisallow: /admin/\n"), []string{"/news/2026/12/title?page=2", "/admin/users"}}}
	b.Run("polite", func(b *testing.B) { benchmarkMatch(b, polites, sites) })
	b.Run("temoto", func(b *testing.B) { benchmarkMatch(b, temotos, sites) })
}

func BenchmarkLiteralRules(b *testing.B) {
	for _, rules := range []int{100, 1000, 10_000} {
		r := rand.New(rand.NewPCG(3, 4))
		sites := []site{newSite(r, generate(r, rules, 0))}
		b.Run(fmt.Sprint("compile/", rules), func(b *testing.B) { benchmarkCompile(b, polites, sites) })
		b.Run(fmt.Sprint("match/", rules), func(b *testing.B) { benchmarkMatch(b, polites, sites) })
	}
}

// BenchmarkHostile matches 2 MiB of one wildcard rule against a 2 KB URL. Each
// URL has all the bytes that the rule needs, and a dot segment, so it is searched twice.
func BenchmarkHostile(b *testing.B) {
	for _, c := range []struct{ name, pattern, unit string }{
		{"stars", "/" + strings.Repeat("*a", 900) + "*c", "a"},
		{"short", "*ac", "abbbbbbbb"},
		{"medium", "*abbbbbbbbabc", "abbbbbbbb"},
		{"long", "*" + strings.Repeat("a", 257) + "c", "a"},
		{"unescaped", "*" + strings.Repeat("E%FF%FF%F", 29) + "c", "\xff\xff\xfe"},
		{"one-byte", "*c*c", "\xff"},
	} {
		line := "allow:" + c.pattern + "\n"
		allowed := polites([]byte("user-agent:*\n" + strings.Repeat(line, 2<<20/len(line))))
		url := "/./c" + strings.Repeat(c.unit, 2000/len(c.unit))
		b.Run(c.name, func(b *testing.B) {
			for b.Loop() {
				allowed(url)
			}
		})
	}
}
