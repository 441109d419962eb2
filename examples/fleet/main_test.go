package main

import (
	"os"
	"testing"
	"time"

	"github.com/polite/polite/internal/redistest"
)

func TestMain(m *testing.M) {
	if os.Getenv(envName) != "" { // run starts this very binary as its workers
		main()
		return
	}
	m.Run()
}

func TestProcessesShareOnePace(t *testing.T) {
	t.Run("Redis", func(t *testing.T) { wantOnePace(t, redistest.StartAs(t, redistest.Single).Addrs()[0], "") })
	t.Run("folder", func(t *testing.T) { wantOnePace(t, "", t.TempDir()) })
}

func wantOnePace(t *testing.T, redisAddr, stateDir string) {
	const workers, delay = 3, 100 * time.Millisecond
	r, err := run(workers, delay, 1500*time.Millisecond, redisAddr, stateDir)
	if err != nil {
		t.Fatal(err)
	}
	// Separate paces would take a third of the time. A busy machine can only add to it, but for one late arrival.
	if r.Forbidden != 0 || r.RobotsFetches != 1 || len(r.ByClient) != workers || r.Span < delay*time.Duration(r.Pages-1)*2/3 {
		t.Errorf("the server saw %#v", r)
	}
}
