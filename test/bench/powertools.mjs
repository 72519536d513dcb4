// The Powertools baseline: each row is posted by a function that makeIdempotent
// wraps. It prints the seconds that the rows took.
import { readFileSync } from 'node:fs';
import http from 'node:http';
import { IdempotencyConfig, makeIdempotent } from '@aws-lambda-powertools/idempotency';
import { DynamoDBPersistenceLayer } from '@aws-lambda-powertools/idempotency/dynamodb';

const [input, url, endpoint, tableName, inFlight] = process.argv.slice(1);
const pool = () => new http.Agent({ keepAlive: true, maxSockets: Number(inFlight) });

// node:http costs far less than fetch.
const agent = pool();
const post = (record) =>
  new Promise((resolve, reject) => {
    const request = http.request(url, { method: 'POST', agent, headers: { 'Content-Type': 'application/json' } }, (reply) =>
      reply.resume().on('end', () => (reply.statusCode === 200 ? resolve(200) : reject(new Error(`HTTP ${reply.statusCode}`)))),
    );
    request.on('error', reject).end(JSON.stringify(record));
  });

const config = new IdempotencyConfig({});
config.registerLambdaContext({ getRemainingTimeInMillis: () => 900_000 });
const persistenceStore = new DynamoDBPersistenceLayer({
  tableName,
  clientConfig: {
    endpoint,
    region: 'us-east-1',
    credentials: { accessKeyId: 'powertools', secretAccessKey: 'dummy' },
    requestHandler: { httpAgent: pool() }, // the default of 50 sockets would hold it back
    cacheMiddleware: true,
  },
});
const send = makeIdempotent(post, { persistenceStore, config });

const began = performance.now();
const [header, ...rows] = readFileSync(input, 'utf8').trimEnd().split('\n').map((line) => line.split(','));
const next = rows.values();
await Promise.all(
  Array.from({ length: Number(inFlight) }, async () => {
    for (const row of next) await send(Object.fromEntries(header.map((name, i) => [name, row[i]])));
  }),
);
console.log((performance.now() - began) / 1000);
