package problem

import "regexp"

var (
	// localEnd is the address that a failed connection came from, which is new at each attempt.
	localEnd = regexp.MustCompile(`\S+:\d+->`)
	// lostConnection matches Go's various errors for a connection that the other side has dropped.
	lostConnection = regexp.MustCompile(`((read|write|dial) (tcp|udp)\d? \S+: )?((read|write|connect): )?(connection reset by peer|broken pipe|(unexpected )?EOF|(http: )?server closed idle connection)`)
	// perAttempt is a request's identifier, a time of day, or one of the addresses that a server's name has.
	perAttempt = regexp.MustCompile(`(?i)\b[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}\b|\b[0-9a-f]{16,}\b|\d\d:\d\d:\d\d(\.\d+)?|\b(tcp|udp) \S+:\d+`)
)

// WithoutLocalPort takes the local end of a connection out of an error's text.
func WithoutLocalPort(message string) string { return localEnd.ReplaceAllString(message, "") }

// Cause is a message without the parts that differ from one attempt to the next. It is for comparing, not for reading.
func Cause(message string) string {
	return perAttempt.ReplaceAllString(lostConnection.ReplaceAllString(message, "connection lost"), "")
}
