package main

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"
)

func TestCrawlFlagsBecomeOptions(t *testing.T) {
	for _, try := range []struct {
		relays     bool
		args, want string
	}{
		{false, "", "polite/" + version() + " true 0s 0s"},
		{true, "", " false 0s 0s"},
		{true, "--agent Bot/2 --min-delay 1.5 --max-pause 2h", "Bot/2 true 1.5s 2h0m0s"},
		{false, "--agent Bot --min-delay 250ms --max-pause -1", "Bot true 250ms -1s"},
	} {
		crawl, flags := crawlFlags{relays: try.relays}, newFlags("test")
		crawl.addTo(flags)
		if _, err := parseFlags(flags, strings.Fields(try.args)); err != nil {
			t.Fatal(err)
		}
		opts, closeStore, err := crawl.open(t.Context())
		if err != nil {
			t.Fatal(err)
		}
		closeStore()
		if got := fmt.Sprintf("%s %v %v %v", opts.UserAgent, opts.Agents != nil, opts.MinDelay, opts.MaxPause); got != try.want || opts.Store != nil {
			t.Errorf("%+v: got %q, and the store %v", try, got, opts.Store)
		}
	}
}

func TestMistakesInCrawlFlags(t *testing.T) {
	for args, cause := range map[string]string{
		"--state " + t.TempDir() + " --redis unix:///nowhere": "only one",
		"--state main.go":  "--state: ",
		"--use training":   "ai-train",
		"--state=":         "name a folder",
		"--min-delay soon": "write seconds",
		"--min-delay=":     "write seconds",
		"--max-pause 1h30": "write seconds",
		"--max-pause NaN":  "write seconds",
	} {
		got := invoke(t, "", strings.Fields("fetch "+args)...)
		if got.status != exitError || strings.Count(got.stderr, "\n") != 1 || !strings.Contains(got.stderr, cause) {
			t.Errorf("%s: got %+v, want one line with %q", args, got, cause)
		}
	}
}

func TestNextRunRemembersAPause(t *testing.T) {
	var pages atomic.Int32
	site, state := serve(t, 404, "", func(w http.ResponseWriter, _ *http.Request) {
		pages.Add(1)
		w.Header().Set("Retry-After", "3600")
		w.WriteHeader(http.StatusTooManyRequests)
	}), t.TempDir()
	invoke(t, "", "fetch", "--state", state, site+"/a")
	got := invoke(t, "", "fetch", "--json", "--state", state, site+"/b")
	var d download
	if err := json.Unmarshal([]byte(got.stdout), &d); err != nil || pages.Load() != 1 || time.Until(d.RetryAt).Round(time.Hour) != time.Hour ||
		!strings.HasSuffix(d.Error, "raise --max-pause") {
		t.Errorf("after %d pages: %+v, %v", pages.Load(), got, err)
	}
}
