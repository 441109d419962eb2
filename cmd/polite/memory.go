package main

import (
	"context"
	"os"
	"runtime/debug"
	"runtime/metrics"
	"time"
)

const (
	// cacheBytes holds the rules of more sites than a pool works on at a time.
	cacheBytes = 64 << 20
	// usualMemory leaves room for the program's code within 256 MiB.
	usualMemory = 224 << 20
)

// keepMemoryTight stops the heap from growing to twice what a long list needs, as it would by default.
// The limit follows what is really in use, since a fixed one below that would keep the collector running for good.
func keepMemoryTight(ctx context.Context) {
	if os.Getenv("GOMEMLIMIT") != "" || os.Getenv("GOGC") != "" {
		return
	}
	inUse := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/memory/classes/heap/stacks:bytes"}}
	for tick := time.Tick(time.Second); ctx.Err() == nil; <-tick {
		metrics.Read(inUse)
		debug.SetMemoryLimit(max(usualMemory, int64(inUse[0].Value.Uint64()+inUse[1].Value.Uint64())*6/5))
	}
}
