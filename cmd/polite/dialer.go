package main

import (
	"context"
	"net"
	"sync"
	"sync/atomic"
)

// A thriftyDialer has the idle connections closed when there are too many in all. MaxIdleConns
// doesn't count those of HTTP/2, so a crawl of many hosts would run out of file descriptors.
type thriftyDialer struct {
	dial      func(ctx context.Context, network, addr string) (net.Conn, error)
	closeIdle func()
	most      int64

	open atomic.Int64 // connections and dials
}

func (d *thriftyDialer) DialContext(ctx context.Context, network, addr string) (net.Conn, error) {
	if d.open.Add(1) > d.most {
		d.closeIdle()
	}
	conn, err := d.dial(ctx, network, addr)
	if err != nil {
		d.open.Add(-1)
		return nil, err
	}
	return &countedConn{conn, sync.OnceFunc(func() { d.open.Add(-1) })}, nil
}

type countedConn struct {
	net.Conn
	uncount func()
}

func (c *countedConn) Close() error {
	defer c.uncount()
	return c.Conn.Close()
}
