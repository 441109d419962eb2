package main

import (
	"io"
	"strings"
	"testing"
	"time"

	"github.com/polite/polite/internal/localserver"
)

func TestJudgeFindsFaults(t *testing.T) {
	v, err := judge(strings.NewReader(`100.000 0.000 host2.test 200 /robots.txt
100.000 0.000 host2.test 200 /page/1
101.200 0.205 host2.test 429 /busy/2
102.995 0.000 host2.test 200 /private/3
`))
	want := verdict{
		hosts: 1, pages: 3, robotsFetches: 1, busyAnswers: 1, forbidden: 1, shortGaps: 1,
		worstShortfall: time.Second, asked: 4 * time.Second, taken: 2995 * time.Millisecond,
	}
	if err != nil || v != want || v.err() == nil {
		t.Errorf("got %#v, %v; want %#v, and that it fails", v, err, want)
	}
	if checkFlat([]sample{{1, 1}, {100, 10}, {200, 10}}) == nil {
		t.Error("a heap that doubled passed as flat")
	}
}

// Gaps in real time are the soak's to judge, not a test's.
func TestAgainstNginx(t *testing.T) {
	localserver.Need(t, "nginx")
	v, _, err := soak(io.Discard, 10, 2*time.Second)
	if err != nil || v.hosts != 10 || v.robotsFetches != 10 || v.forbidden != 0 {
		t.Errorf("got %v, %v", v, err)
	}
}
