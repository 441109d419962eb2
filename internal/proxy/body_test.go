package proxy

import (
	"io"
	"net/http"
	"strings"
	"testing"
	"time"
)

func TestOnlySmallBodiesAreReadAhead(t *testing.T) {
	for _, try := range []struct {
		size, wantRead int
		isChunked      bool
	}{{maxReadAhead, maxReadAhead, false}, {maxReadAhead, maxReadAhead, true}, {maxReadAhead + 1, 0, false}, {3 * maxReadAhead, maxReadAhead + 1, true}} {
		var budget bodyBudget
		source := strings.NewReader(strings.Repeat("x", try.size))
		r := &http.Request{Body: io.NopCloser(source), ContentLength: int64(try.size)}
		if try.isChunked {
			r.ContentLength = -1
		}
		release := must(budget.readAhead(r))
		if read := try.size - source.Len(); read != try.wantRead || budget.used.Load() != int64(read) || (r.GetBody != nil) != (read == try.size) {
			t.Errorf("%+v: it read %d bytes, and counts %d", try, read, budget.used.Load())
		}
		if len(must(io.ReadAll(r.Body))) != try.size || r.GetBody != nil && len(must(io.ReadAll(must(r.GetBody())))) != try.size {
			t.Errorf("%+v: the body has changed", try)
		}
		if release(); budget.used.Load() != 0 {
			t.Errorf("%+v: %d bytes are still counted", try, budget.used.Load())
		}
	}
}

func TestBodiesPastTheBudgetAreStreamed(t *testing.T) {
	var budget bodyBudget
	body, held := strings.Repeat("x", maxReadAhead), 0
	for range 100 {
		source := strings.NewReader(body)
		must(budget.readAhead(&http.Request{Body: io.NopCloser(source), ContentLength: maxReadAhead}))
		held += len(body) - source.Len()
	}
	if held != 64<<20 {
		t.Errorf("it holds %d bytes", held)
	}
}

func TestAStalledBodyIsA408(t *testing.T) {
	eachWay(t, func(t *testing.T, w *world, site string) {
		w.start()
		body, rest := io.Pipe()
		defer rest.Close()
		req := request("POST", site, io.MultiReader(strings.NewReader("half"), body))
		req.Body = struct {
			io.Reader
			io.Closer
		}{req.Body, body}
		w.want(w.do(req), 408, "http_request_error")
		w.wantTime(time.Minute)
		if w.wantHits(""); w.proxy.bodies.used.Load() != 0 {
			t.Errorf("%d bytes are still counted", w.proxy.bodies.used.Load())
		}
	})
}

func TestABrokenBodyIsA400(t *testing.T) {
	inWorld(t, func(_ *testing.T, w *world) {
		w.start()
		w.want(w.connect().ask("POST http://a.test/ HTTP/1.1\nHost: a.test\nTransfer-Encoding: chunked\n\nzz\n"), 400, "http_request_error")
		w.wantHits("")
	})
}
