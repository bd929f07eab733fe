package issuer

import (
	"cmp"
	"context"
	"crypto"
	"crypto/rsa"
	"crypto/sha256"
	"crypto/x509"
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"hash"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/signpost-dev/signpost/internal/api/certmanager"
	"github.com/signpost-dev/signpost/internal/base/egress"
	"github.com/signpost-dev/signpost/internal/base/fault"
	"github.com/signpost-dev/signpost/internal/base/flagtype"
	"github.com/signpost-dev/signpost/internal/base/secret"
	"github.com/signpost-dev/signpost/internal/cert/acmeca"
	"github.com/signpost-dev/signpost/internal/cert/dns01"
	"github.com/signpost-dev/signpost/internal/cert/pki"
	"github.com/signpost-dev/signpost/internal/cert/tlssecret"
	"github.com/signpost-dev/signpost/internal/cert/work"
)

const (
	// ReasonRegistered means that an ACME issuer has its account.
	ReasonRegistered = "ACMEAccountRegistered"
	// ReasonKeyPairVerified means that a ca issuer has a pair that can sign.
	ReasonKeyPairVerified = "KeyPairVerified"
	// ReasonIsReady means that a selfSigned issuer can sign.
	ReasonIsReady = "IsReady"
	// ReasonUnsupported means that an issuer, or one of its solvers, is of a kind that signpost lacks.
	ReasonUnsupported = "Unsupported"
	// ReasonInvalidConfig means that an issuer's spec cannot be used.
	ReasonInvalidConfig = "InvalidConfig"
	// ReasonInvalidSolver means that a solver's settings or Secret cannot be used.
	ReasonInvalidSolver = "InvalidSolver"
	// ReasonRegisterFailed means that the CA could not be reached, or refused the account.
	ReasonRegisterFailed = "ErrRegisterACMEAccount"
	// ReasonNoKeyPair means that the Secret of a ca issuer or of an ACME account is missing.
	ReasonNoKeyPair = "ErrGetKeyPair"
	// ReasonInvalidKeyPair means that an issuer's Secret holds nothing that it can sign with.
	ReasonInvalidKeyPair = "ErrInvalidKeyPair"
)

// setup is one attempt to make an Issuer from its object.
type setup struct {
	*Registry
	object object
	reader work.Reader
	// namespace holds all Secrets that the issuer may read.
	namespace string
	// inputs hashes everything that the issuer is made from.
	inputs hash.Hash
}

func (s *setup) build(ctx context.Context) (issuer *Issuer, err error) {
	spec := s.object.spec
	issuer = &Issuer{Spec: *spec, Generation: s.object.GetGeneration()}
	fmt.Fprintln(s.inputs, s.object.GetUID(), issuer.Generation)
	switch {
	case spec.ACME != nil:
		err = s.buildACME(ctx, issuer)
	case spec.CA != nil:
		err = s.buildCA(ctx, issuer)
	case spec.SelfSigned != nil:
		issuer.Authority = &pki.Authority{CRLDistributionPoints: spec.SelfSigned.CRLDistributionPoints}
	case spec.Vault != nil:
		err = s.buildVault(ctx, issuer)
	case spec.Venafi != nil:
		err = fault.NeedsPerson(ReasonUnsupported, "signpost has no Venafi issuer; use acme, ca, selfSigned or vault")
	default:
		err = fault.NeedsPerson(ReasonInvalidConfig, "give one of acme, ca, selfSigned and vault")
	}
	issuer.Revision = s.revision()
	return issuer, err
}

func (s *setup) revision() string { return hex.EncodeToString(s.inputs.Sum(nil)[:8]) }

// egress limits where a namespaced Issuer, which is a tenant's, may direct requests.
func (s *setup) egress() egress.Rule {
	if s.object.GetNamespace() == "" {
		return nil
	}
	return egress.NoMetadata
}

func (s *setup) buildCA(ctx context.Context, issuer *Issuer) error {
	spec := issuer.Spec.CA
	stored, err := s.reader.Secret(ctx, s.namespace, spec.SecretName)
	if err != nil {
		return err
	}
	name := s.namespace + "/" + spec.SecretName
	if stored == nil {
		return fault.NeedsPerson(ReasonNoKeyPair, "the Secret %s does not exist", name)
	}
	held, err := tlssecret.Read(stored)
	if err == nil {
		issuer.CA, err = held.AsCA(time.Now())
	}
	if err != nil {
		return fault.NeedsPerson(ReasonInvalidKeyPair, "in the Secret %s, %w", name, err)
	}
	s.inputs.Write(pki.EncodeChain(append(held.Chain, held.CA...)))
	issuer.Authority = &pki.Authority{
		Signer: held.Pair, CRLDistributionPoints: spec.CRLDistributionPoints, OCSPServers: spec.OCSPServers, IssuingCertificateURLs: spec.IssuingCertificateURLs,
	}
	return nil
}

func (s *setup) buildACME(ctx context.Context, issuer *Issuer) error {
	spec := issuer.Spec.ACME
	for i, given := range SolversOf(spec) {
		solver, err := s.solver(ctx, given)
		if err != nil {
			solver.DNS, solver.Err = nil, fmt.Errorf("solver %d: %w", i+1, err)
			fmt.Fprintln(s.inputs, solver.Err)
			if fault.Of(err, "").Reason == "" {
				return solver.Err
			}
		}
		issuer.Solvers = append(issuer.Solvers, solver)
	}
	if !slices.ContainsFunc(issuer.Solvers, func(s Solver) bool { return s.Err == nil }) {
		return issuer.Solvers[0].Err
	}
	key, err := s.accountKey(ctx, spec)
	if err != nil {
		return err
	}
	account := &certmanager.ACMEStatus{LastRegisteredEmail: spec.Email, LastPrivateKeyHash: hashOf(key)}
	if known := s.object.status.ACME; known != nil && s.trustsStatus() && known.LastRegisteredEmail == spec.Email && known.LastPrivateKeyHash == account.LastPrivateKeyHash {
		account.URI = known.URI
	}
	if issuer.ACME, err = acmeca.New(spec, key, account.URI, s.Requests, s.egress()); err != nil {
		return fault.NeedsPerson(ReasonInvalidConfig, "%w", err)
	}
	if account.URI == "" && !s.ReadOnly {
		err = issuer.ACME.Register(ctx, func() (secret.Text, error) {
			value, err := s.reader.Value(ctx, s.namespace, spec.ExternalAccountBinding.KeySecretRef)
			return secret.New(string(value)), err
		})
	}
	if _, refused := acmeca.Refused(err); refused {
		return fault.NeedsPerson(ReasonRegisterFailed, "%w", err)
	} else if err != nil {
		failure := fault.Of(err, ReasonRegisterFailed)
		return &failure
	}
	account.URI, issuer.account = issuer.ACME.AccountURL(), account
	fmt.Fprintln(s.inputs, account.URI)
	return nil
}

// trustsStatus says whether the account in the status was registered for this spec. If so, a restart need not ask the CA.
func (s *setup) trustsStatus() bool {
	ready := s.object.status.Conditions.Get(certmanager.Ready)
	return ready.True() && ready.ObservedGeneration == s.object.GetGeneration() && !s.isAccountLost(s.object.key())
}

func (s *setup) solver(ctx context.Context, given certmanager.Solver) (solver Solver, err error) {
	solver.Solver = given
	if given.WaitInsteadOfSelfCheck != "" {
		if solver.Wait, err = flagtype.Duration(given.WaitInsteadOfSelfCheck); err != nil {
			return solver, fault.NeedsPerson(ReasonInvalidSolver, "waitInsteadOfSelfCheck: %w", err)
		}
	}
	if given.DNS01 == nil {
		if h := given.HTTP01; h == nil || h.Ingress == nil && h.GatewayHTTPRoute == nil {
			err = fault.NeedsPerson(ReasonInvalidSolver, "give dns01, http01.ingress or http01.gatewayHTTPRoute")
		}
		return solver, err
	}
	if name := dns01.Unsupported(given.DNS01); name != "" {
		return solver, fault.NeedsPerson(ReasonUnsupported, "signpost has no %s solver; use another solver, such as webhook, or dns01: {} for signpost's own DNS providers", name)
	}
	var unreadable error
	solver.DNS, err = dns01.New(given.DNS01, dns01.Scope{
		Tenant: s.object.GetNamespace() != "", Namespace: s.namespace, Resolver: s.Resolver, Egress: s.egress(), API: s.api,
		Read: func(ref certmanager.SecretKey) ([]byte, error) {
			value, err := s.reader.Value(ctx, s.namespace, ref)
			if err != nil && fault.Of(err, "").Kind != fault.Person {
				unreadable = err
			}
			s.inputs.Write(value)
			return value, err
		},
	})
	if err != nil {
		err = cmp.Or(unreadable, fault.NeedsPerson(ReasonInvalidSolver, "%v", err))
	}
	return solver, err
}

// accountKey reads the account's key, or makes one. It makes RSA, the only kind that cert-manager can go on with.
func (s *setup) accountKey(ctx context.Context, spec *certmanager.ACME) (crypto.Signer, error) {
	name, field := spec.PrivateKeySecretRef.Name, cmp.Or(spec.PrivateKeySecretRef.Key, corev1.TLSPrivateKeyKey)
	stored, err := s.reader.Secret(ctx, s.namespace, name)
	switch {
	case err != nil:
		return nil, err
	case stored != nil:
		key, err := pki.ParseKey(stored.Data[field])
		if err != nil {
			return nil, fault.NeedsPerson(ReasonInvalidKeyPair, "the account key %s in the Secret %s/%s is not usable: %w", field, s.namespace, name, err)
		}
		return key, nil
	case spec.DisableAccountKeyGeneration:
		return nil, fault.NeedsPerson(ReasonNoKeyPair, "the Secret %s/%s does not exist, and disableAccountKeyGeneration is set", s.namespace, name)
	}
	key, err := pki.KeyType{Algorithm: pki.RSA, Size: 2048}.Generate()
	if err != nil || s.ReadOnly {
		return key, err
	}
	encoded, err := pki.EncodeKey(key, false)
	if err != nil {
		return nil, err
	}
	err = s.Cluster.Create(ctx, &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Namespace: s.namespace, Name: name, Labels: map[string]string{"app.kubernetes.io/managed-by": "signpost"}},
		Data:       map[string][]byte{field: encoded},
	})
	if err != nil {
		return nil, fault.TryAgain(ReasonNoKeyPair, "storing the account key in the namespace %s: %w", s.namespace, err)
	}
	return key, nil
}

func hashOf(key crypto.Signer) string {
	der, _ := x509.MarshalPKCS8PrivateKey(key)
	if key, ok := key.(*rsa.PrivateKey); ok {
		der = x509.MarshalPKCS1PrivateKey(key)
	}
	sum := sha256.Sum256(der)
	return base64.StdEncoding.EncodeToString(sum[:])
}
