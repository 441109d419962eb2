package main

import (
	"encoding/xml"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/polite/polite"
)

func (s *site) RoundTrip(req *http.Request) (*http.Response, error) {
	w := httptest.NewRecorder()
	s.ServeHTTP(w, req)
	return w.Result(), nil
}

func TestOnlyThePlainClientIsRude(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		plain, wrapped := &site{}, &site{}
		for s, client := range map[*site]*http.Client{plain: {Transport: plain}, wrapped: polite.Wrap(&http.Client{Transport: wrapped}, polite.Options{})} {
			if err := crawl(client, "http://a.test"); err != nil {
				t.Fatal(err)
			}
			var counts [len(marks)]int
			for _, a := range s.arrivals {
				counts[a.verdict]++
			}
			if want := map[*site][len(marks)]int{plain: {1, 1, 3, 9, 2}, wrapped: {13, 1}}[s]; counts != want {
				t.Errorf("the verdicts were %v, want %v", counts, want)
			}
		}
		var picture strings.Builder
		draw(&picture, []lane{{"plain", plain.arrivals}})
		var svg struct {
			Paths []struct{} `xml:"path"`
		}
		if err := xml.Unmarshal([]byte(picture.String()), &svg); err != nil || len(svg.Paths) < urls+len(marks) {
			t.Errorf("%d paths, %v", len(svg.Paths), err)
		}
	})
}
