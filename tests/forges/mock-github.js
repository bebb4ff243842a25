// A stand-in for the part of GitHub's API that sm-forge uses, for one repository, owner/app.
//
//     node mock-github.js FOLDER
//
// GraphQL queries run against the schema that GitHub publishes, so a wrong field or type is an error.
// The REST replies follow GitHub's reference: its `Link` paging, its errors, and logs behind a redirect.
// FOLDER holds each fork as OWNER/app.git. The mock listens on FOLDER/socket for gh, and on loopback.
const { execFileSync } = require('child_process');
const fs = require('fs');
const http = require('http');
const { buildClientSchema, graphql } = require('graphql');

const folder = process.argv[2];
const published = require(`${process.env.NODE_PATH}/@octokit/graphql-schema/schema.json`);
const schema = buildClientSchema(published.data ?? published);
const SITE = 'https://github.com/owner/app';
const ASSOCIATIONS = { owner: 'OWNER', member: 'COLLABORATOR', stranger: 'NONE' };

// The state outlives a restart, which is how the tests make an outage.
const saved = `${folder}/state.json`;
const state = fs.existsSync(saved) ? JSON.parse(fs.readFileSync(saved)) : { issues: [], checks: [], id: 0 };
let cannedReply;

class Failure {
  constructor(status, message, errors) {
    Object.assign(this, { status, body: { message, errors } });
  }
}

const git = (owner, ...args) =>
  execFileSync('git', ['-C', `${folder}/${owner}/app.git`, ...args], { encoding: 'utf8', stdio: 'pipe' }).trim();
const branches = owner =>
  Object.fromEntries(git(owner, 'for-each-ref', '--format=%(refname:short) %(objectname)', 'refs/heads').split('\n').map(it => it.split(' ')));
const by = login => ({ user: { login, type: 'User' }, author_association: ASSOCIATIONS[login] });
const pulls = () => state.issues.filter(issue => issue.pull_request);
const touch = issue => (issue.updated_at = new Date().toISOString().replace(/\.\d+/, ''));

function find(number) {
  const issue = state.issues[number - 1];
  if (!issue) throw new Failure(404, 'Not Found');
  return issue;
}

function end(pull, more) {
  Object.assign(pull, { state: 'closed', closed_at: new Date().toISOString() }, more);
}

// Follows pushes. GitHub closes a request whose head or base branch is deleted.
function refresh() {
  const known = {};
  const tips = owner => (known[owner] ??= branches(owner));
  for (const pull of pulls().filter(it => it.state === 'open')) {
    const tip = tips(pull.head.owner)[pull.head.ref];
    if (tip && tips('owner')[pull.base.ref]) pull.head.sha = tip;
    else end(pull);
  }
}

function add(login, fields, kind) {
  const number = state.issues.length + 1;
  const issue = { number, html_url: `${SITE}/${kind}/${number}`, state: 'open', labels: [], ...by(login), ...fields };
  state.issues.push(Object.assign(issue, { comments: [], reviews: [], lines: [] }));
  touch(issue);
  return issue;
}

function open(login, { head, base, title, body }) {
  const [ref, owner = 'owner'] = head.split(':').reverse();
  const invalid = error => new Failure(422, 'Validation Failed', [{ resource: 'PullRequest', ...error }]);
  const sha = branches(owner)[ref];
  if (!sha) throw invalid({ field: 'head', code: 'invalid' });
  if (!branches('owner')[base]) throw invalid({ field: 'base', code: 'invalid' });
  if (body?.length > 65536) throw invalid({ code: 'custom', message: 'body is too long (maximum is 65536 characters)' });
  if (pulls().some(it => it.state === 'open' && it.head.owner === owner && it.head.ref === ref && it.base.ref === base))
    throw invalid({ code: 'custom', message: `A pull request already exists for ${owner}:${ref}.` });
  const repo = { full_name: `${owner}/app` };
  return add(login, { title, body, pull_request: {}, merged: false, head: { owner, ref, sha, repo }, base: { ref: base } }, 'pull');
}

function isBlocked(pull) {
  const isGreen = checksOf(pull.head.sha).some(it => it.context === 'ci' && it.state === 'SUCCESS');
  return state.isProtected && pull.base.ref === 'main' && !(isGreen && pull.reviews.some(it => it.state === 'APPROVED'));
}

function merge(login, pull, { sha, merge_method: method }) {
  // An administrator passes a protection unless it says otherwise.
  if (pull.state !== 'open' || (isBlocked(pull) && login !== 'owner')) throw new Failure(405, 'Pull Request is not mergeable');
  if (sha && sha !== pull.head.sha) throw new Failure(409, 'Head branch was modified. Review and try the merge again.');
  const run = (...args) => git('owner', ...args);
  run('fetch', '-q', `${folder}/${pull.head.owner}/app.git`, `+${pull.head.ref}:refs/pull/${pull.number}/head`);
  let tip = run('rev-parse', pull.base.ref);
  const commit = (tree, message, ...parents) => (tip = run('commit-tree', tree, '-m', message, ...parents.flatMap(it => ['-p', it])));
  const merged = other => run('merge-tree', '--write-tree', tip, other);
  if (method === 'squash') commit(merged(pull.head.sha), `${pull.title} (#${pull.number})`, tip);
  else if (method === 'merge') commit(merged(pull.head.sha), `Merge pull request #${pull.number}`, tip, pull.head.sha);
  else
    for (const id of run('rev-list', '--reverse', `${tip}..${pull.head.sha}`).split('\n')) {
      const copy = run('commit-tree', `${tip}^{tree}`, '-m', 'copy', '-p', `${id}^`);
      commit(run('merge-tree', '--write-tree', copy, id), `${run('log', '-1', '--format=%B', id)}\nRebased: yes`, tip);
    }
  run('update-ref', `refs/heads/${pull.base.ref}`, tip);
  end(pull, { merged: true, merge_commit_sha: tip });
  for (const [, number] of pull.base.ref === 'main' ? (pull.body ?? '').matchAll(/\b(?:fixes|closes) #(\d+)/gi) : [])
    find(number).state = 'closed';
  return { sha: tip, merged: true };
}

function review(login, pull, { event, body, comments }) {
  const verdict = { APPROVE: 'APPROVED', REQUEST_CHANGES: 'CHANGES_REQUESTED', COMMENT: 'COMMENTED' }[event] ?? 'PENDING';
  const made = { id: ++state.id, state: verdict, body, commit_id: pull.head.sha, ...by(login) };
  pull.reviews.push(made);
  pull.lines.push(...comments.map(it => ({ ...it, id: ++state.id, side: 'RIGHT', pull_request_review_id: made.id, ...by(login) })));
  touch(pull);
  return made;
}

const checksOf = sha => state.checks.filter(check => check.sha === sha);

function rollup(sha) {
  const counts = key => [...new Set(checksOf(sha).map(it => it[key]))].filter(Boolean)
    .map(value => ({ state: value, count: checksOf(sha).filter(it => it[key] === value).length }));
  const contexts = ({ first, after }) => {
    const [from, all] = [Number(after ?? 0), checksOf(sha)];
    return {
      nodes: all.slice(from, from + first),
      pageInfo: { hasNextPage: from + first < all.length, endCursor: `${from + first}` },
      checkRunCountsByState: counts('conclusion'),
      statusContextCountsByState: counts('state'),
    };
  };
  return checksOf(sha).length ? { contexts } : null;
}

const node = pull => ({
  number: pull.number,
  url: pull.html_url,
  state: pull.merged ? 'MERGED' : pull.state.toUpperCase(),
  isDraft: false,
  closedAt: pull.closed_at,
  updatedAt: pull.updated_at,
  body: pull.body ?? '',
  baseRefName: pull.base.ref,
  headRefName: pull.head.ref,
  headRefOid: pull.head.sha,
  headRepository: { nameWithOwner: pull.head.repo.full_name },
  mergeCommit: pull.merged ? { oid: pull.merge_commit_sha } : null,
  mergeStateStatus: isBlocked(pull) ? 'BLOCKED' : 'CLEAN',
  comments: { totalCount: pull.comments.length },
  reviews: { totalCount: pull.reviews.length },
  commits: { nodes: [{ commit: { statusCheckRollup: rollup(pull.head.sha) } }] },
});

async function query({ query: source, variables }) {
  const notFound = what => {
    throw Object.assign(new Error(`Could not resolve to a ${what}.`), { type: 'NOT_FOUND' });
  };
  const repository = {
    viewerDefaultMergeMethod: 'SQUASH',
    pullRequest: ({ number }) => (state.issues[number - 1]?.pull_request ? node(find(number)) : notFound('PullRequest')),
    pullRequests: ({ headRefName }) => ({ nodes: pulls().filter(it => it.head.ref === headRefName).map(node) }),
    object: ({ oid }) => ({ __typename: 'Commit', statusCheckRollup: rollup(oid) }),
  };
  const rootValue = { repository: ({ owner, name }) => (`${owner}/${name}` === 'owner/app' ? repository : notFound('Repository')) };
  const { data, errors } = await graphql({ schema, source, rootValue, variableValues: variables });
  return { data, errors: errors?.map(it => ({ type: it.originalError?.type, path: it.path, message: it.message })) };
}

function page(all, url, headers) {
  const [size, number] = [Math.min(url.searchParams.get('per_page') ?? 30, 100), Number(url.searchParams.get('page') ?? 1)];
  const link = (to, name) => {
    url.searchParams.set('page', to);
    return `<https://api.github.com/repositories/1/list${url.search}>; rel="${name}"`;
  };
  const links = [number > 1 && link(number - 1, 'prev'), number * size < all.length && link(number + 1, 'next')].filter(Boolean);
  if (links.length) headers.link = links.join(', ');
  return all.slice((number - 1) * size, number * size);
}

function routes(login, url, body, headers) {
  const list = all => page(all, url, headers);
  const hasLabel = issue => !url.searchParams.has('labels') || issue.labels.some(it => it.name === url.searchParams.get('labels'));
  const app = '/repos/owner/app';
  return {
    'GET /user': () => ({ login }),
    'POST /graphql': () => query(body),
    'GET /repos/(\\w+)/app': owner => ({
      html_url: `https://github.com/${owner}/app`,
      permissions: { push: owner === login || (owner === 'owner' && login === 'member') },
    }),
    [`GET ${app}/collaborators/(\\w+)/permission`]: user => ({ permission: { owner: 'admin', member: 'write' }[user] ?? 'read' }),
    [`GET ${app}/branches/main`]: () => ({ name: 'main', protected: Boolean(state.isProtected) }),
    [`PUT ${app}/branches/main/protection`]: () => (state.isProtected = true),
    [`GET ${app}/issues`]: () => list(state.issues.filter(it => it.state === 'open' && hasLabel(it)).reverse()),
    [`POST ${app}/issues`]: () => add(login, body, 'issues'),
    [`GET ${app}/(?:issues|pulls)/(\\d+)`]: find,
    [`GET ${app}/issues/(\\d+)/comments`]: number => list(find(number).comments),
    [`POST ${app}/issues/(\\d+)/comments`]: number => {
      touch(find(number));
      return { id: find(number).comments.push({ id: ++state.id, ...body, ...by(login) }) && state.id };
    },
    [`GET ${app}/pulls`]: () => list(pulls().filter(it => url.searchParams.get('state') === 'all' || it.state === 'open')),
    [`POST ${app}/pulls`]: () => open(login, body),
    [`PATCH ${app}/pulls/(\\d+)`]: number => {
      const pull = find(number);
      if (body.state === 'closed') end(pull);
      if (body.state === 'open') Object.assign(pull, { state: 'open', closed_at: null });
      touch(pull);
      return Object.assign(pull, { body: body.body ?? pull.body, base: { ref: body.base ?? pull.base.ref } });
    },
    [`PUT ${app}/pulls/(\\d+)/merge`]: number => merge(login, find(number), body),
    [`GET ${app}/pulls/(\\d+)/reviews`]: number => list(find(number).reviews),
    [`POST ${app}/pulls/(\\d+)/reviews`]: number => review(login, find(number), body),
    [`GET ${app}/pulls/(\\d+)/comments`]: number => list(find(number).lines),
    [`POST ${app}/statuses/(\\w+)`]: sha => {
      state.checks = state.checks.filter(it => it.sha !== sha || it.context !== body.context);
      return state.checks.push({ __typename: 'StatusContext', sha, ...body, state: body.state.toUpperCase() });
    },
    [`POST ${app}/check-runs`]: () => {
      const checkSuite = { workflowRun: { event: 'pull_request', workflow: { name: 'CI' } } };
      const conclusion = body.conclusion.toUpperCase();
      return state.checks.push({ __typename: 'CheckRun', databaseId: ++state.id, sha: body.head_sha, ...body, conclusion, checkSuite });
    },
    [`GET ${app}/actions/jobs/(\\d+)/logs`]: id => {
      headers.location = `https://logs.example.invalid/log/${id}`;
      throw new Failure(302);
    },
  };
}

async function answer(request, body, headers) {
  const url = new URL(request.url, 'https://api.github.com');
  if (url.pathname === '/mock/reply') return (cannedReply = body) ?? {};
  if (url.pathname.startsWith('/log/')) {
    headers['content-type'] = 'text/plain';
    return Buffer.from(state.checks.find(it => `/log/${it.databaseId}` === url.pathname).log);
  }
  if (cannedReply && !request.headers['user-agent'].startsWith('curl')) {
    Object.assign(headers, cannedReply.headers);
    throw Object.assign(new Failure(), cannedReply);
  }
  const login = /^(?:token|Bearer) (\w+)-0123456789$/.exec(request.headers.authorization)?.[1];
  if (!login) throw new Failure(401, 'Bad credentials');
  refresh();
  for (const [pattern, route] of Object.entries(routes(login, url, body, headers))) {
    const found = new RegExp(`^${pattern}$`).exec(`${request.method} ${url.pathname}`);
    if (found) return route(...found.slice(1));
  }
  throw new Failure(404, 'Not Found');
}

async function serve(request, response) {
  const headers = { 'content-type': 'application/json; charset=utf-8' };
  let [status, body] = [request.method === 'POST' && request.url !== '/graphql' ? 201 : 200, undefined];
  try {
    const chunks = [];
    for await (const chunk of request) chunks.push(chunk);
    body = await answer(request, chunks.length ? JSON.parse(Buffer.concat(chunks)) : undefined, headers);
  } catch (error) {
    ({ status, body } = error instanceof Failure ? error : new Failure(500, `${error.stack}`));
  }
  fs.writeFileSync(saved, JSON.stringify(state));
  response.writeHead(status, headers).end(Buffer.isBuffer(body) ? body : JSON.stringify(body));
}

http.createServer(serve).listen(`${folder}/socket`, () => {
  const server = http.createServer(serve).listen(0, '127.0.0.1', () => {
    fs.writeFileSync(`${folder}/api`, `http://127.0.0.1:${server.address().port}`);
  });
});
