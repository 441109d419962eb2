package main

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/polite/polite"
	"github.com/polite/polite/internal/redistest"
)

func TestListsAsPeopleSaveThem(t *testing.T) {
	const list = "# my list\n\n  http://a.test/1#part \t# why\n\u00A0http://a.test/2"
	for _, text := range []string{list, "\uFEFF" + list + "\n", inUTF16(list), strings.ReplaceAll(list, "\n", "\r\n"), strings.ReplaceAll(list, "\n", "\r")} {
		var got []string
		for url, err := range eachURL(&console{stdin: strings.NewReader(text)}, []string{"-", "last"}) {
			if err != nil {
				t.Fatal(err)
			}
			got = append(got, url)
		}
		if !slices.Equal(got, []string{"http://a.test/1#part", "http://a.test/2", "last"}) {
			t.Errorf("%q: got %q", text, got)
		}
	}
}

func TestBadURLsLoseNoOthers(t *testing.T) {
	site := serve(t, 404, "", func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/gone" {
			w.WriteHeader(http.StatusGone)
		}
	})
	got := invoke(t, strings.Join([]string{"a.test", site + "/" + strings.Repeat("x", 1<<20), "http://[", site + "/gone", site + "/ok"}, "\n"), "fetch")
	if got.status != exitFinding || strings.Count(got.stdout, "failed ") != 4 || len(got.stdout) > 2000 || !strings.Contains(got.stderr, "1 fetched, 0 disallowed, 4 failed") {
		t.Errorf("got %.2000v", fmt.Sprintf("%+v", got))
	}
}

func TestEachURLGetsAFileOfItsOwnInside(t *testing.T) {
	site, dir := serve(t, 404, "", nil), filepath.Join(t.TempDir(), "new", "dir")
	targets := []string{"/", "/a", "/A", "/a/", "/a?", "/a?b", "/a/b.html", "/a_b.html", "/../../x", "/%2e%2e%2f..%5cx", "/a.%00", "/" + strings.Repeat("long", 200)}
	got := invoke(t, site+strings.Join(targets, "\n"+site), "fetch", "--json", "--output", dir)
	for line := range strings.Lines(got.stdout) {
		var d download
		if err := json.Unmarshal([]byte(line), &d); err != nil {
			t.Fatal(err)
		}
		if body, err := os.ReadFile(d.File); err != nil || site+string(body) != d.URL || filepath.Dir(d.File) != dir {
			t.Errorf("%+v holds %q, %v", d, body, err)
		}
	}
	if files, _ := os.ReadDir(dir); got.status != exitOK || len(files) != len(targets) {
		t.Errorf("%d files: %+v", len(files), got)
	}
}

func TestNoFileIsLeftHalfWritten(t *testing.T) {
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	site, dir := serve(t, 404, "", func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Length", "99999999")
		_, _ = w.Write(make([]byte, 20<<20)) // more than a socket holds, so it is being saved
		if r.URL.Path == "/interrupted" {
			interrupt()
			<-r.Context().Done()
		}
	}), t.TempDir()
	if got := invoke(t, "", "fetch", "--output", dir, site+"/cut"); got.status != exitFinding {
		t.Errorf("a cut body: got %+v", got)
	}

	stdin, keyboard := io.Pipe() // which stays open
	defer keyboard.Close()
	var stderr strings.Builder
	status := run(ctx, &console{stdin: stdin, stdout: io.Discard, stderr: &stderr}, []string{"fetch", "--output", dir, site + "/interrupted", "-"})
	if status != exitInterrupted || stderr.String() != "polite: interrupted: 0 fetched, 0 disallowed, 0 failed, 1 not done\n" {
		t.Errorf("exit %d: %s", status, &stderr)
	}
	if files, _ := os.ReadDir(dir); len(files) > 0 {
		t.Errorf("it left %v", files)
	}
}

func TestProgressSaysWhomItWaitsFor(t *testing.T) {
	now := time.Now()
	stats := polite.Stats{Fetching: []string{"http://c.test/robots.txt"}, Hosts: []polite.HostStats{
		{Host: "a.test", InFlight: 1, NextTurn: now},
		{Host: "b.test", Queued: 2, NextTurn: now.Add(2500 * time.Millisecond), Reason: polite.ReasonPause},
		{Host: "done.test", NextTurn: now.Add(time.Hour)},
	}}
	var screen strings.Builder
	c := &console{stdout: &screen, stderr: &screen}
	c.progress("1 of 4 done" + waitingFor(stats, now))
	c.println("a result")
	if got, want := screen.String(), "\r\x1b[K\x1b[?7l1 of 4 done, waiting for b.test (pause, 2.5s) and 2 more\x1b[?7h\r\x1b[Ka result\n"; got != want {
		t.Errorf("got %q", got)
	}
}

func TestRedis(t *testing.T) {
	server, site := redistest.StartAs(t, redistest.Single, "--requirepass", "right"), serve(t, 200, testRobots, nil)
	addr := server.Addrs()[0]
	if got := invoke(t, "", "fetch", "--redis", "redis://:right@"+addr, site); got.status != exitOK {
		t.Errorf("got %+v", got)
	}
	if got := invoke(t, "", "fetch", "--redis", "redis://:secret@"+addr, site); got.status != exitError || !strings.Contains(got.stderr, "WRONGPASS") || strings.Contains(got.stderr, "secret") {
		t.Errorf("got %+v", got)
	}
	server.Kill()
	if got := invoke(t, "", "fetch", "--redis", "redis://:secret@"+addr, site); got.status != exitError || !strings.Contains(got.stderr, "refused") || strings.Contains(got.stderr, "secret") {
		t.Errorf("got %+v", got)
	}
}
