package bench

import (
	"flag"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/polite/polite/parse"
	"github.com/temoto/robotstxt"
)

var filesDir = flag.String("files", "", "a folder of robots.txt files, as an absolute path")

const agent = "BenchBot"

type site struct {
	body    []byte
	targets []string
}

var words = strings.Fields("admin api archive blog cart cgi-bin checkout feed help images login media news print profile search shop static tag tmp user video")

func randomPath(r *rand.Rand) string {
	var path string
	for range 1 + r.IntN(3) {
		path += "/" + words[r.IntN(len(words))]
	}
	return path
}

// generate returns a file of that many rules, of which the given share has wildcards.
func generate(r *rand.Rand, rules int, wildcards float64) []byte {
	body := []byte("# A generated file\nUser-agent: OtherBot\nDisallow: /\n\nUser-agent: *\n")
	for range rules {
		pattern := fmt.Sprintf("%s%d/", randomPath(r), r.IntN(rules))
		if r.Float64() < wildcards {
			pattern = fmt.Sprintf([]string{"/*?%s=", "/*.%s$", "/*/%s/"}[r.IntN(3)], words[r.IntN(len(words))])
		}
		body = fmt.Appendf(body, "%s: %s\n", []string{"Disallow", "Disallow", "Disallow", "Allow"}[r.IntN(4)], pattern)
	}
	return append(body, "\nSitemap: https://example.com/sitemap.xml\n"...)
}

// newSite picks 16 targets: half made from the file's own rules, and half at random.
func newSite(r *rand.Rand, body []byte) site {
	var patterns []string
	for _, g := range parse.Bytes(body).Groups {
		for _, rule := range g.Rules {
			if strings.HasPrefix(rule.Pattern, "/") {
				patterns = append(patterns, rule.Pattern)
			}
		}
	}
	s := site{body: body}
	for i := range 16 {
		target := randomPath(r) + []string{"", ".html", "?page=2"}[r.IntN(3)]
		if i%2 == 0 && len(patterns) > 0 {
			target = strings.NewReplacer("*", "x", "$", "").Replace(patterns[r.IntN(len(patterns))])
		}
		s.targets = append(s.targets, target)
	}
	return s
}

// loadSites leaves out the files that the peer rejects.
func loadSites(b *testing.B) (sites []site) {
	r := rand.New(rand.NewPCG(1, 2))
	if *filesDir == "" {
		for range 3000 {
			sites = append(sites, newSite(r, generate(r, 1+int(r.ExpFloat64()*40), 0.15)))
		}
		return sites
	}
	paths, _ := filepath.Glob(filepath.Join(*filesDir, "*"))
	for _, path := range paths {
		body, err := os.ReadFile(path)
		if err != nil {
			b.Fatal(err)
		}
		if _, err := robotstxt.FromBytes(body); err == nil {
			sites = append(sites, newSite(r, body))
		}
	}
	if len(sites) == 0 {
		b.Fatalf("%s has no usable files", *filesDir)
	}
	return sites
}

// A stub answers for every host with one robots.txt, and costs next to nothing for a page.
type stub string

var page = &http.Response{StatusCode: http.StatusOK, Header: http.Header{}, Body: http.NoBody}

func (robots stub) RoundTrip(req *http.Request) (*http.Response, error) {
	if req.URL.Path == "/robots.txt" {
		return &http.Response{StatusCode: http.StatusOK, Header: http.Header{}, Body: io.NopCloser(strings.NewReader(string(robots)))}, nil
	}
	return page, nil
}

func request(b *testing.B, url string) *http.Request {
	req, err := http.NewRequest(http.MethodGet, url, nil)
	if err != nil {
		b.Fatal(err)
	}
	req.Header.Set("User-Agent", agent+"/1.0")
	return req
}

func send(b *testing.B, transport http.RoundTripper, req *http.Request) {
	resp, err := transport.RoundTrip(req)
	if err != nil {
		b.Error(err)
		return
	}
	_ = resp.Body.Close()
}

func liveHeap() float64 {
	var m runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&m)
	return float64(m.HeapAlloc)
}
