package listwatch

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"strconv"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	"k8s.io/client-go/rest"

	"github.com/signpost-dev/signpost/internal/base/fault"
	"github.com/signpost-dev/signpost/internal/base/wait"
)

const (
	callTimeout = 30 * time.Second
	// watchLife is the least time after which a watch is renewed.
	watchLife = 5 * time.Minute
	// maxRefused is how long a watch may find its connection refused and still go on where it was, as when one
	// of several API servers restarts. In a longer outage etcd may have been restored, so all is listed again.
	maxRefused = 2 * time.Second
)

// Informer lists and watches one kind. Unlike client-go's, it keeps no
// objects, decodes a list as it arrives, and says when it is out of date.
// Its functions are called one at a time.
type Informer struct {
	API API
	// Namespace is empty for all.
	Namespace string
	// Fallback, if set, is the namespace to read when reading Namespace is forbidden.
	Fallback       string
	Labels, Fields string
	// ChangesOnly leaves out the objects that exist when a listing starts. Each Current then says that changes may have been missed.
	ChangesOnly bool

	// Begin says that a listing starts: every object is about to be Set.
	Begin func(schema.GroupVersion)
	// Set's error is for an object that was decoded only in part.
	Set    func(metav1.Object, error)
	Delete func(metav1.Object)
	// Current says that the listing is complete, and that changes will follow.
	Current func()
	// Failed says that they will not, until the next Current.
	Failed func(error)
}

// Inform runs in until ctx ends. It waits for a kind that is not served, and retries after any failure.
func (c *Client) Inform(ctx context.Context, in Informer) {
	for failures := 0; ctx.Err() == nil; {
		began := time.Now()
		err := c.follow(ctx, in)
		if apierrors.IsForbidden(err) && in.Fallback != "" {
			narrow := in
			narrow.Namespace = in.Fallback
			err = c.follow(ctx, narrow)
		}
		if time.Since(began) > time.Minute {
			failures = 0
		}
		failures++
		pause := fault.Backoff(250*time.Millisecond, 4*time.Second, failures)
		switch {
		case ctx.Err() != nil:
			return
		case apierrors.IsResourceExpired(err) || apierrors.IsGone(err):
			// The server has forgotten where we were. That is routine, and calls for a new listing.
		case errors.Is(err, ErrNotServed):
			in.Failed(err)
			// All who wait wake together, and so share one request.
			pause, failures = time.Until(time.Now().Truncate(discoveryInterval).Add(discoveryInterval)), 0
		case apierrors.IsForbidden(err):
			in.Failed(err)
			pause = fault.Backoff(2*time.Second, 8*time.Second, failures)
		default:
			in.Failed(err)
		}
		wait.Sleep(ctx, pause)
	}
}

// follow lists, and then watches until that fails.
func (c *Client) follow(ctx context.Context, in Informer) error {
	gv, err := c.discovery.find(ctx, in.API)
	if err != nil {
		return err
	}
	s := &session{Informer: in, client: c, gv: gv}
	if err := s.list(ctx); err != nil {
		return err
	}
	var failingSince time.Time
	for ctx.Err() == nil {
		began := time.Now()
		err := s.watch(ctx)
		if err == nil {
			failingSince = time.Time{}
		} else if failingSince = fault.Earliest(failingSince, began); !canResume(err, time.Since(failingSince)) {
			return err
		}
		wait.Sleep(ctx, 250*time.Millisecond-time.Since(began))
	}
	return ctx.Err()
}

// canResume says whether a watch that has failed to open for so long should be tried again without a new listing.
func canResume(err error, failing time.Duration) bool {
	return utilnet.IsConnectionRefused(err) && failing < maxRefused || apierrors.IsTooManyRequests(err) && failing < callTimeout
}

// session is one listing with the watches that continue it.
type session struct {
	Informer
	client *Client
	gv     schema.GroupVersion
	// version is the resource version up to which every change has been reported.
	version string
	// current says that Current has been called. interrupted says that the last watch ended before its time.
	current, interrupted bool
}

// request starts a list or a watch. metadataKind is the kind of answer to ask for when only metadata is wanted.
func (s *session) request(metadataKind string) *rest.Request {
	r := s.client.rest.Get().AbsPath(Path(s.gv)).Resource(s.API.Resource).
		NamespaceIfScoped(s.Namespace, s.Namespace != "" && !s.API.Cluster).
		SetHeader("Accept-Encoding", "identity") // Compressing takes longer than sending, inside a cluster.
	switch {
	case s.API.New == nil:
		as := ";g=meta.k8s.io;v=v1;as=" + metadataKind
		r.SetHeader("Accept", "application/vnd.kubernetes.protobuf"+as+", application/json"+as)
	case s.API.BuiltIn:
		r.SetHeader("Accept", "application/vnd.kubernetes.protobuf, application/json")
	}
	if s.Labels != "" {
		r.Param("labelSelector", s.Labels)
	}
	if s.Fields != "" {
		r.Param("fieldSelector", s.Fields)
	}
	return r
}

// list has the server prepare each page while the one before is decoded.
func (s *session) list(ctx context.Context) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	next := s.open(ctx, "")
	for first := true; next != nil; first = false {
		p := <-next
		next = nil
		if p.err != nil {
			return p.err
		}
		if first {
			s.Begin(s.gv)
		}
		s.version = ""
		err := readList(p.body, s.API.newObject, s.Set, func(meta metav1.ListMeta) {
			if s.version = meta.ResourceVersion; meta.Continue != "" {
				next = s.open(ctx, meta.Continue)
			}
		})
		p.close()
		if err == nil && s.version == "" {
			err = errors.New("the answer is not a list")
		}
		if err != nil {
			return fmt.Errorf("read the list of %s: %w", s.API.Resource, err)
		}
	}
	return nil
}

// noObject is a field selector that matches nothing, for a list of which only the version is wanted.
const noObject = "metadata.name=_"

// checkNotRestored fails if the server is at an older version than the session, as after etcd is restored
// from a backup. The server would accept the watch, and stay silent until it had reached that version again.
func (s *session) checkNotRestored(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	r := s.request("PartialObjectMetadataList").Param("limit", "1")
	if s.Fields == "" { // A role may allow only the name that Fields gives.
		r.Param("fieldSelector", noObject)
	}
	body, err := r.Stream(ctx)
	if err != nil {
		return err
	}
	defer body.Close()
	var latest string
	if err := readList(body, s.API.newObject, func(metav1.Object, error) {}, func(meta metav1.ListMeta) { latest = meta.ResourceVersion }); err != nil {
		return err
	}
	if order, err := resourceversion.CompareResourceVersion(latest, s.version); err != nil || order < 0 {
		return apierrors.NewResourceExpired("the API server has gone back to the version " + latest)
	}
	return nil
}

// page is the answer to one list request.
type page struct {
	body  io.Reader
	close func()
	err   error
}

// open asks for a page, and does not wait for it. An answer that nobody takes ends with ctx.
func (s *session) open(ctx context.Context, token string) <-chan page {
	r := s.request("PartialObjectMetadataList").Param("limit", strconv.Itoa(s.pageSize()))
	if s.ChangesOnly {
		r.Param("fieldSelector", noObject)
	}
	if token != "" {
		r.Param("continue", token)
	}
	answer := make(chan page, 1)
	go func() {
		ctx, cancel := context.WithTimeout(ctx, callTimeout)
		body, err := r.Stream(ctx)
		if err == nil {
			context.AfterFunc(ctx, func() { _ = body.Close() })
		}
		answer <- page{body, cancel, err}
	}()
	return answer
}

// pageSize keeps a page near two megabytes.
func (s *session) pageSize() int {
	if s.API.Large {
		return 250
	}
	return 2500
}

// watch returns nil when the stream has ended and can be taken up again.
func (s *session) watch(ctx context.Context) error {
	began, life := time.Now(), watchLife+rand.N(watchLife)
	ctx, cancel := context.WithTimeout(ctx, life+callTimeout)
	defer cancel()
	silent := time.AfterFunc(callTimeout, cancel)
	body, err := s.request("PartialObjectMetadata").Param("watch", "true").Param("allowWatchBookmarks", "true").
		Param("resourceVersion", s.version).Param("timeoutSeconds", strconv.Itoa(int(life.Seconds()))).Stream(ctx)
	silent.Stop()
	if err != nil {
		return err
	}
	defer body.Close()
	if s.interrupted {
		if err := s.checkNotRestored(ctx); err != nil {
			return err
		}
	}
	if !s.current {
		s.current = true
		s.Current()
	}
	err = s.readEvents(body)
	s.interrupted = time.Since(began) < life-time.Second
	return err
}

func (s *session) readEvents(body io.Reader) error {
	for event := range events(body) {
		if event.Type == "ERROR" {
			var status metav1.Status
			if err := decode(event.Object.Raw, &status); err != nil {
				return err
			}
			return &apierrors.StatusError{ErrStatus: status}
		}
		o := s.API.newObject()
		err := decode(event.Object.Raw, o)
		switch {
		case o.GetResourceVersion() == "":
			return fmt.Errorf("an event about %s cannot be read: %v", s.API.Resource, err)
		case event.Type == "DELETED":
			s.Delete(o)
		case event.Type != "BOOKMARK":
			s.Set(o, err)
		}
		s.version = o.GetResourceVersion()
	}
	return nil
}
