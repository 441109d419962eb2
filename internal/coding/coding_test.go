package coding

import (
	"compress/flate"
	"compress/gzip"
	"compress/zlib"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"unicode/utf8"
)

func compress(text string, formats ...string) string {
	for _, format := range formats {
		var out strings.Builder
		var z io.WriteCloser
		switch format {
		case "gzip":
			z = gzip.NewWriter(&out)
		case "zlib":
			z = zlib.NewWriter(&out)
		default:
			z, _ = flate.NewWriter(&out, flate.BestCompression)
		}
		_, _ = io.WriteString(z, text)
		_ = z.Close()
		text = out.String()
	}
	return text
}

func decode(label, body string) string {
	plain, belied, err := Decode(strings.NewReader(body), http.Header{"Content-Encoding": {label}})
	var text []byte
	if err == nil {
		text, err = io.ReadAll(io.LimitReader(plain, 1<<20))
	}
	if err != nil {
		return "error"
	} else if belied {
		return "belied: " + string(text)
	}
	return string(text)
}

func TestDecode(t *testing.T) {
	var long strings.Builder
	for i := range 5000 {
		fmt.Fprintln(&long, "Disallow: /", i*i)
	}
	for _, try := range []struct{ label, body, want string }{
		{"", "rules", "rules"},
		{"UTF-8", "rules", "rules"},
		{"", "# caf\xe9\x00", "# caf\xe9\x00"},
		{"", "x^ looks like zlib", "x^ looks like zlib"},
		{"identity, deflate,GZIP", compress("rules", "zlib", "gzip"), "rules"},
		{"", compress("rules", "gzip"), "rules"},
		{"gzip", compress("rules", "gzip", "gzip"), "rules"},
		{"deflate", compress("rules", "raw"), "rules"},
		{"", compress(long.String(), "raw"), long.String()},
		{"gzip", compress(long.String(), "zlib"), long.String()},
		{"gzip", compress("ru", "gzip") + compress("les", "gzip") + "<!-- cached -->", "rules"},
		{"gzip", compress("rules", "gzip") + "\n", "rules"},
		{"gzip", "", ""},
		{"gzip", "plain rules", "belied: plain rules"},
		{"identity, br", "rules", "belied: rules"},
		{"gzip", compress(long.String(), "gzip")[:2000], "error"},
		{"", "\x28\xB5\x2F\xFDzstd", "error"},
		{"", compress("rules", "gzip", "gzip", "gzip", "gzip", "gzip"), "error"},
		{strings.Repeat("gzip,", 99), "", "error"},
	} {
		if got := decode(try.label, try.body); got != try.want {
			t.Errorf("%.30s, %.30q: got %.30q, want %.30q", try.label, try.body, got, try.want)
		}
	}
}

func FuzzDecode(f *testing.F) {
	f.Add("User-agent: *\nDisallow: /é\n")
	f.Add(compress("rules", "raw", "gzip"))
	f.Fuzz(func(t *testing.T, text string) {
		_ = decode("deflate", text)
		if !utf8.ValidString(text) || !isText([]byte(text)) || len(text) >= headBytes {
			return
		}
		for _, formats := range [][]string{nil, {"gzip"}, {"zlib"}, {"raw"}, {"gzip", "raw"}} {
			if got := decode("", compress(text, formats...)); got != text {
				t.Errorf("%v: got %q", formats, got)
			}
		}
	})
}
