import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.concurrent.Callable;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.CyclicBarrier;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.ForkJoinPool;
import java.util.concurrent.Future;
import java.util.concurrent.FutureTask;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.RejectedExecutionException;
import java.util.concurrent.Semaphore;
import java.util.concurrent.ThreadPoolExecutor;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.atomic.AtomicLongArray;

/**
 * Times one JDK pool the way the Rust workloads time theirs. Each line of input, "workload workers
 * capacity producers milliseconds", is answered with nanoseconds per task.
 */
final class Peer {
  private static final long MILLISECOND = 1_000_000;

  /** Each thread counts its tasks in the middle of an array, on a cache line of its own. */
  private static final int MIDDLE = 16;

  private static final List<AtomicLongArray> TALLIES = new CopyOnWriteArrayList<>();
  private static final ThreadLocal<AtomicLongArray> TALLY =
      ThreadLocal.withInitial(
          () -> {
            var tally = new AtomicLongArray(2 * MIDDLE);
            TALLIES.add(tally);
            return tally;
          });

  private Peer() {}

  public static void main(String[] args) throws Exception {
    boolean forkJoin = args[0].endsWith("FJP");
    var input = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
    Set<String> compiled = new HashSet<>();
    for (String line = input.readLine(); line != null; line = input.readLine()) {
      String[] words = line.split(" ");
      String workload = words[0];
      int workers = Integer.parseInt(words[1]);
      int capacity = Integer.parseInt(words[2]);
      int producers = Integer.parseInt(words[3]);
      long window = Long.parseLong(words[4]) * MILLISECOND;

      TALLIES.clear();
      ExecutorService pool =
          forkJoin
              ? new ForkJoinPool(workers)
              : executor(workers, workload.equals("refuse") ? capacity : Integer.MAX_VALUE);
      // Many short runs, so that the compiler also sees each loop end.
      for (int runs = compiled.add(workload) ? 80 : 1; runs > 0; runs--) {
        time(workload, pool, producers, window / 4);
      }
      Thread.sleep(10);
      double nanos = time(workload, pool, producers, window);
      pool.shutdown();
      pool.awaitTermination(1, TimeUnit.MINUTES);
      System.out.println(nanos);
    }
  }

  /** A bounded executor can only refuse, so it gets a bound only where refusals are timed. */
  private static ExecutorService executor(int workers, int capacity) {
    var queue = new LinkedBlockingQueue<Runnable>(capacity);
    var pool = new ThreadPoolExecutor(workers, workers, 0, TimeUnit.SECONDS, queue);
    pool.prestartAllCoreThreads();
    return pool;
  }

  private static double time(String workload, ExecutorService pool, int producers, long window)
      throws Exception {
    return switch (workload) {
      case "execute" -> execute(pool, producers, window);
      case "call" -> spawnThenJoin(pool, 1, window);
      case "burst" -> spawnThenJoin(pool, 500, window);
      case "refuse" -> refuse((ThreadPoolExecutor) pool, window);
      default -> throw new IllegalArgumentException("unknown workload " + workload);
    };
  }

  private static double execute(ExecutorService pool, int producers, long window) throws Exception {
    long before = tasksRun();
    var start = new AtomicLong();
    var gate = new CyclicBarrier(producers, () -> start.set(System.nanoTime()));
    Callable<Long> produce =
        () -> {
          gate.await();
          long tasks = 0;
          do {
            executeChunk(pool, 1);
            tasks += 64;
          } while (System.nanoTime() - start.get() < window);
          pool.submit(() -> {}).get();
          return tasks;
        };
    List<FutureTask<Long>> threads = new ArrayList<>();
    for (int i = 0; i < producers; i++) {
      threads.add(new FutureTask<>(produce));
      new Thread(threads.get(i)).start();
    }
    long tasks = 0;
    for (var thread : threads) {
      tasks += thread.get();
    }
    while (tasksRun() - before < tasks) {
      Thread.yield();
    }
    return (double) (System.nanoTime() - start.get()) / tasks;
  }

  /** The tasks capture {@code step}, as the Rust ones capture eight bytes. */
  private static void executeChunk(ExecutorService pool, long step) {
    for (int i = 0; i < 64; i++) {
      pool.execute(
          () -> {
            var tally = TALLY.get();
            tally.setOpaque(MIDDLE, tally.getPlain(MIDDLE) + step);
          });
    }
  }

  private static long tasksRun() {
    return TALLIES.stream().mapToLong(tally -> tally.get(MIDDLE)).sum();
  }

  private static double spawnThenJoin(ExecutorService pool, int burst, long window)
      throws Exception {
    List<Future<Integer>> handles = new ArrayList<>(burst);
    long start = System.nanoTime();
    long tasks = 0;
    do {
      for (int i = 0; i < burst; i++) {
        int value = i & 63; // Small integers are boxed without an allocation.
        handles.add(pool.submit(() -> value));
      }
      for (int i = 0; i < burst; i++) {
        if (handles.get(i).get() != (i & 63)) {
          throw new IllegalStateException("wrong result");
        }
      }
      handles.clear();
      tasks += burst;
    } while (System.nanoTime() - start < window);
    return (double) (System.nanoTime() - start) / tasks;
  }

  private static double refuse(ThreadPoolExecutor pool, long window) throws Exception {
    var gate = new Semaphore(0);
    int room = pool.getMaximumPoolSize() + pool.getQueue().remainingCapacity();
    for (int i = 0; i < room; i++) {
      pool.getQueue().put(gate::acquireUninterruptibly);
    }
    long start = System.nanoTime();
    long refusals = 0;
    do {
      try {
        pool.execute(() -> {});
        throw new IllegalStateException("the pool is not full");
      } catch (RejectedExecutionException expected) {
        refusals++;
      }
    } while (System.nanoTime() - start < window);
    double nanos = (double) (System.nanoTime() - start) / refusals;
    gate.release(room);
    while (!pool.getQueue().isEmpty()) {
      Thread.yield();
    }
    return nanos;
  }
}
