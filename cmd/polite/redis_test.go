package main

import (
	"net/http"
	"strings"
	"testing"

	"github.com/polite/polite/internal/redistest"
)

func TestUnusableRedisIsOneErrorAtTheStart(t *testing.T) {
	site := serve(t, 404, "", func(http.ResponseWriter, *http.Request) { t.Error("a page was requested") })
	server := redistest.StartAs(t, redistest.Replicated, "--user", "timeless", "on", ">secret", "~*", "+@all", "-time")
	for url, cause := range map[string]string{
		"redis://" + server.Addrs()[1]:                 "is a replica",
		"redis://" + server.Options().Addrs[0]:         "Sentinel",
		"redis://timeless:secret@" + server.Addrs()[0]: "refuses TIME",
	} {
		got := invoke(t, "", "fetch", "--redis", url, site+"/a", site+"/b")
		if got.status != exitError || got.stdout != "" || strings.Count(got.stderr, "\n") != 1 || !strings.Contains(got.stderr, cause) || strings.Contains(got.stderr, "secret") {
			t.Errorf("got %+v, want one line with %q", got, cause)
		}
	}
}
