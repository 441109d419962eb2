// Package redistest gives a test a real Redis of its own.
//
// POLITE_TEST_SERVER names the program (default redis-server), and
// POLITE_TEST_TOPOLOGY is single (default), sentinel or cluster.
package redistest

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/polite/polite/internal/localserver"
)

// These are the topologies.
const (
	Single   = "single"
	Sentinel = "sentinel"
	Cluster  = "cluster"

	Replicated = "replicated" // a primary, its replica, and a Sentinel that can promote that
)

// A Redis is one server or several, which stop when the test ends.
type Redis struct {
	t        testing.TB
	program  string
	topology string
	nodes    []*node
	sentinel string // its address
}

type node struct {
	*localserver.Process
	dir, port string
	args      []string
}

// Start starts the topology that the environment asks for.
func Start(t testing.TB) *Redis {
	t.Helper()
	return StartAs(t, cmp.Or(os.Getenv("POLITE_TEST_TOPOLOGY"), Single))
}

// StartAs starts the given topology, with extra arguments for each data node.
// Without the program it skips the test, or in CI fails it.
func StartAs(t testing.TB, topology string, args ...string) *Redis {
	t.Helper()
	r := &Redis{t: t, program: cmp.Or(os.Getenv("POLITE_TEST_SERVER"), "redis-server"), topology: topology}
	localserver.Need(t, r.program)
	switch topology {
	case Single:
		r.addNode(args...)
	case Sentinel:
		r.addNode(args...)
		r.startSentinel()
	case Replicated:
		r.startPair(args)
		r.startSentinel("sentinel down-after-milliseconds main 1000", "sentinel failover-timeout main 5000")
		r.await("Sentinel to find the replica", r.sentinelKnowsReplica)
	case Cluster:
		r.startCluster(args)
	default:
		t.Fatalf("unknown topology %q", topology)
	}
	return r
}

func (r *Redis) must(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

func (r *Redis) port() string {
	port, err := localserver.FreePort()
	r.must(err)
	return port
}

func (r *Redis) addNode(args ...string) *node {
	n := &node{dir: r.t.TempDir(), port: r.port(), args: args}
	r.run(n)
	r.t.Cleanup(func() { n.Stop(os.Kill) })
	r.nodes = append(r.nodes, n)
	return n
}

func (r *Redis) run(n *node) {
	p, err := localserver.StartRedis(n.dir, n.port, r.program, n.args...)
	r.must(err)
	n.Process = p
}

// await polls, since a server doesn't announce that it is ready.
func (r *Redis) await(what string, isReady func() bool) {
	for start := time.Now(); !isReady(); time.Sleep(20 * time.Millisecond) {
		if time.Since(start) > time.Minute {
			r.t.Fatal("waited a minute for " + what)
		}
	}
}

func (r *Redis) startPair(args []string) {
	primary := r.addNode(append([]string{"--repl-diskless-sync-delay", "0"}, args...)...)
	r.addNode(append([]string{"--replicaof", "127.0.0.1", primary.port}, args...)...)
	r.AwaitReplica()
}

// AwaitReplica waits until the replica has all that the primary has been told so far.
func (r *Redis) AwaitReplica() {
	ctx, primary, replica := context.Background(), r.connect(r.nodes[0]), r.connect(r.nodes[1])
	mark := rand.Text()
	r.must(primary.Set(ctx, "mark", mark, 0).Err())
	r.await("the replica to catch up", func() bool { return replica.Get(ctx, "mark").Val() == mark })
	r.must(primary.Del(ctx, "mark").Err())
}

func (r *Redis) sentinelKnowsReplica() bool {
	c := redis.NewSentinelClient(&redis.Options{Addr: r.sentinel})
	defer c.Close()
	replicas := c.Replicas(context.Background(), "main").Val()
	return len(replicas) == 1 && replicas[0]["master-link-status"] == "ok"
}

func (r *Redis) startSentinel(settings ...string) {
	dir, port := r.t.TempDir(), r.port()
	config := filepath.Join(dir, "sentinel.conf")
	text := fmt.Sprintf("bind 127.0.0.1\nport %s\nsentinel monitor main 127.0.0.1 %s 1\n", port, r.nodes[0].port)
	r.must(os.WriteFile(config, []byte(text+strings.Join(settings, "\n")), 0o600))
	p, err := localserver.Start(dir, port, r.program, config, "--sentinel")
	r.must(err)
	r.t.Cleanup(func() { p.Stop(os.Kill) })
	r.sentinel = p.Addr
}

func (r *Redis) startCluster(args []string) {
	const nodes, slots = 3, 16384
	ctx, firstBus := context.Background(), ""
	for i := range nodes {
		bus := r.port()
		firstBus = cmp.Or(firstBus, bus)
		n := r.addNode(append([]string{"--cluster-enabled", "yes", "--cluster-port", bus}, args...)...)
		c := r.connect(n)
		r.must(c.ClusterAddSlotsRange(ctx, i*slots/nodes, (i+1)*slots/nodes-1).Err())
		r.must(c.Do(ctx, "cluster", "meet", "127.0.0.1", r.nodes[0].port, firstBus).Err())
	}
	r.awaitCluster()
}

func (r *Redis) awaitCluster() {
	for _, n := range r.nodes {
		c := r.connect(n)
		r.await("the cluster to form", func() bool {
			return strings.Contains(c.ClusterInfo(context.Background()).Val(), "cluster_state:ok")
		})
	}
}

func (r *Redis) connect(n *node) *redis.Client {
	c := redis.NewClient(&redis.Options{Addr: n.Addr})
	r.t.Cleanup(func() { _ = c.Close() })
	return c
}

// Addrs returns the addresses of the data nodes. A replica comes after its primary.
func (r *Redis) Addrs() (addrs []string) {
	for _, n := range r.nodes {
		addrs = append(addrs, n.Addr)
	}
	return addrs
}

// Options returns go-redis's defaults for reaching r.
func (r *Redis) Options() *redis.UniversalOptions {
	if r.sentinel != "" {
		return &redis.UniversalOptions{Addrs: []string{r.sentinel}, MasterName: "main"}
	}
	return &redis.UniversalOptions{Addrs: r.Addrs()}
}

// Client returns a new client, which is closed when the test ends.
func (r *Redis) Client() redis.UniversalClient {
	c := redis.NewUniversalClient(r.Options())
	r.t.Cleanup(func() { _ = c.Close() })
	return c
}

// Keys returns every key on every node.
func (r *Redis) Keys() (keys []string) {
	for _, n := range r.nodes {
		found, err := r.connect(n).Keys(context.Background(), "*").Result()
		r.must(err)
		keys = append(keys, found...)
	}
	return keys
}

// Kill ends the data nodes without warning.
func (r *Redis) Kill() {
	for _, n := range r.nodes {
		n.Stop(os.Kill)
	}
}

// KillPrimary ends the first data node without warning.
func (r *Redis) KillPrimary() { r.nodes[0].Stop(os.Kill) }

// Restart starts killed nodes again, empty.
func (r *Redis) Restart() {
	for _, n := range r.nodes {
		r.run(n)
	}
	if r.topology == Cluster {
		r.awaitCluster()
	}
}

// Signal sends the data nodes STOP to freeze them, or CONT to thaw them.
func (r *Redis) Signal(name string) {
	for _, n := range r.nodes {
		r.must(n.Signal(name))
	}
}
