package bench

import (
	"fmt"
	"net/http"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/polite/polite"
	"github.com/polite/polite/internal/redistest"
	"github.com/polite/polite/redisstore"
)

func serverInfo(b *testing.B, client *redis.Client, section, name string) float64 {
	n, err := strconv.ParseFloat(client.InfoMap(b.Context(), section).Item(section, name), 64)
	if err != nil {
		b.Fatal(err)
	}
	return n
}

// BenchmarkRedisTurns sends paced requests to many hosts. The client shares the
// machine, so it also reports the turns for each second of the server's own CPU.
func BenchmarkRedisTurns(b *testing.B) {
	client := redistest.StartAs(b, redistest.Single).Client().(*redis.Client)
	transport := polite.NewTransport(typical, polite.Options{MinDelay: time.Microsecond, Store: redisstore.New(client, redisstore.Options{})})
	cpu := func() float64 {
		return serverInfo(b, client, "CPU", "used_cpu_sys") + serverInfo(b, client, "CPU", "used_cpu_user")
	}
	before := cpu()
	var next atomic.Int32
	b.SetParallelism(16)
	b.ResetTimer()
	b.RunParallel(func(pb *testing.PB) {
		for req := request(b, fmt.Sprintf("https://h%d.test/", next.Add(1))); pb.Next(); {
			send(b, transport, req)
		}
	})
	b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "turns/s")
	b.ReportMetric(float64(b.N)/(cpu()-before), "turns/server-cpu-s")
}

type siteList []site

func (sites siteList) RoundTrip(req *http.Request) (*http.Response, error) {
	var i int
	if _, err := fmt.Sscanf(req.URL.Host, "www.example-%d.test", &i); err != nil {
		return nil, err
	}
	return stub(sites[i].body).RoundTrip(req)
}

func BenchmarkRedisMemory(b *testing.B) {
	sites := siteList(loadSites(b))
	client := redistest.StartAs(b, redistest.Single).Client().(*redis.Client)
	store, ctx := redisstore.New(client, redisstore.Options{}), b.Context()
	// grown returns the bytes that f adds for each site. The locks on fetching go within a minute anyway.
	grown := func(f func(host string)) float64 {
		before := serverInfo(b, client, "Memory", "used_memory")
		for i := range sites {
			host := fmt.Sprintf("www.example-%d.test", i)
			f(host)
			client.Del(ctx, "polite:v1:fetch:https://"+host)
		}
		return (serverInfo(b, client, "Memory", "used_memory") - before) / float64(len(sites))
	}
	for b.Loop() {
		client.FlushAll(ctx)
		transport := polite.NewTransport(sites, polite.Options{UserAgent: agent, Store: store})
		b.ReportMetric(grown(func(host string) {
			if _, err := transport.Policy(ctx, "https://"+host); err != nil {
				b.Fatal(err)
			}
		}), "B/robots.txt")
		b.ReportMetric(grown(func(host string) {
			if err := store.Unlock(ctx, "turn:"+host, "id", time.Second); err != nil {
				b.Fatal(err)
			}
		}), "B/pace")
	}
	b.ReportMetric(0, "ns/op")
}
