// Package polite makes any HTTP client a well-behaved crawler.
//
//	client = polite.Wrap(client, polite.Options{UserAgent: "MyBot/1.0"})
//
// From then on no site gets a request that its robots.txt forbids, nor two
// pages closer together than it asked. On a real network, jitter after the send
// can still move an arrival by a few milliseconds.
//
// A request that can't go gets one of three errors. A [DisallowedError] means
// never. An [UnreachableError] or a [ThrottledError] means later, and [RetryAt]
// says when. An outage can last for ever, so cap your retries.
//
// A crawler that says what its pages are for, in [Options.Uses], never gets one
// whose site has opted out of that.
//
// Packages parse and match read robots.txt without a [Transport], and package
// terms reads opt-outs. Packages pool and sitemap run whole crawls. Packages
// filestore and redisstore let many processes, or runs, share one pace.
package polite
