package coding

import (
	"bytes"
	"compress/gzip"
	"compress/zlib"
	"errors"
	"io"
	"net/http"
	"strings"
	"testing"
)

func TestDecode(t *testing.T) {
	var layered bytes.Buffer
	outer := gzip.NewWriter(&layered)
	inner := zlib.NewWriter(outer)
	if _, err := io.WriteString(inner, "rules"); errors.Join(err, inner.Close(), outer.Close()) != nil {
		t.Fatal("compressing failed")
	}
	for _, try := range []struct{ encoding, body, want string }{
		{"", "rules", "rules"},
		{"UTF-8", "rules", "rules"},
		{"identity, deflate,GZIP", layered.String(), "rules"},
		{"gzip", "", ""},
		{"gzip", "plain rules", "error"},
		{"identity, br", "rules", "error"},
		{strings.Repeat("gzip,", 99), "", "error"},
	} {
		got := []byte("error")
		if body, err := Decode(strings.NewReader(try.body), http.Header{"Content-Encoding": {try.encoding}}); err == nil {
			got, _ = io.ReadAll(body)
		}
		if string(got) != try.want {
			t.Errorf("%.30s: got %q, want %q", try.encoding, got, try.want)
		}
	}
}
