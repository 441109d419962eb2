// Fleet starts several worker processes that crawl the demo site as fast as
// they may, sharing one pace through Redis or a folder, and prints what the site saw.
//
//	go run ./examples/fleet [-workers N] [-delay D] [-for D] [-redis ADDR | -state DIR]
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"maps"
	"net/http"
	"os"
	"os/exec"
	"os/signal"
	"slices"
	"strconv"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/polite/polite"
	"github.com/polite/polite/examples/internal/demo"
	"github.com/polite/polite/filestore"
	"github.com/polite/polite/internal/localserver"
	"github.com/polite/polite/redisstore"
)

// These tell a worker process what to do.
const (
	envName  = "FLEET_WORKER"
	envRedis = "FLEET_REDIS"
	envState = "FLEET_STATE"
	envSite  = "FLEET_SITE"
	envFor   = "FLEET_FOR"
)

func main() {
	log.SetFlags(0)
	if os.Getenv(envName) != "" {
		if err := work(); err != nil {
			log.Fatal(err)
		}
		return
	}
	workers := flag.Int("workers", 4, "how many processes")
	delay := flag.Duration("delay", 200*time.Millisecond, "the site's Crawl-delay")
	length := flag.Duration("for", 5*time.Second, "how long to crawl")
	redisAddr := flag.String("redis", "", "host:port of a Redis (default: start redis-server)")
	stateDir := flag.String("state", "", "a folder to share in place of Redis")
	flag.Parse()

	r, err := run(*workers, *delay, *length, *redisAddr, *stateDir)
	if err != nil {
		log.Fatal(err)
	}
	for _, name := range slices.Sorted(maps.Keys(r.ByClient)) {
		fmt.Printf("%s fetched %d pages\n", name, r.ByClient[name])
	}
	fmt.Printf("\nThe server saw %v.\nFetches of robots.txt: %d. Permitted rate used: %.1f%%.\n",
		r, r.RobotsFetches, 100*float64(r.Delay)*float64(r.Pages-1)/float64(r.Span))
}

// work is one process of the fleet. The Store option is all that makes it one.
func work() error {
	opts := polite.Options{UserAgent: demo.UserAgent}
	if dir := os.Getenv(envState); dir != "" {
		store, err := filestore.Open(dir)
		if err != nil {
			return err
		}
		opts.Store = store
	} else {
		rdb := redis.NewClient(&redis.Options{Addr: os.Getenv(envRedis)})
		defer rdb.Close()
		opts.Store = redisstore.New(rdb, redisstore.Options{})
	}
	client := polite.Wrap(nil, opts)

	length, err := time.ParseDuration(os.Getenv(envFor))
	if err != nil {
		return err
	}
	for n, start := 1, time.Now(); time.Since(start) < length; n++ {
		path := "/products/" + strconv.Itoa(n)
		if n%5 == 0 {
			path = "/cart"
		}
		req, err := http.NewRequest(http.MethodGet, os.Getenv(envSite)+path, nil)
		if err != nil {
			return err
		}
		req.Header.Set("From", os.Getenv(envName))
		if resp, err := client.Do(req); err == nil {
			_ = resp.Body.Close()
		} else if !errors.Is(err, polite.ErrDisallowed) {
			return err
		}
	}
	return nil
}

func run(workers int, delay, length time.Duration, redisAddr, stateDir string) (demo.Report, error) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	if redisAddr == "" && stateDir == "" {
		port, err := localserver.FreePort()
		if err != nil {
			return demo.Report{}, err
		}
		server, err := localserver.StartRedis(os.TempDir(), port, "redis-server", "--dbfilename", "polite-fleet-unused.rdb")
		if err != nil {
			return demo.Report{}, err
		}
		defer server.Stop(os.Kill)
		redisAddr = server.Addr
	}
	self, err := os.Executable()
	if err != nil {
		return demo.Report{}, err
	}

	site := &demo.Site{Delay: delay}
	server := site.Serve()
	defer server.Close()
	exits := make(chan error)
	for i := range workers {
		cmd := exec.CommandContext(ctx, self)
		cmd.Stderr = os.Stderr
		cmd.Env = append(os.Environ(), fmt.Sprintf("%s=worker-%d", envName, i+1),
			envRedis+"="+redisAddr, envState+"="+stateDir, envSite+"="+server.URL, envFor+"="+length.String())
		go func() { exits <- cmd.Run() }()
	}
	for range workers {
		err = errors.Join(err, <-exits)
	}
	return site.Report(), err
}
