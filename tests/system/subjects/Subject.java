import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.ForkJoinPool;
import java.util.concurrent.locks.LockSupport;
import java.util.concurrent.locks.ReentrantLock;

/** Waits for a line, plays the scenes that its arguments name, and waits for the end of its input. */
public class Subject {
    static volatile long sink;
    static final Object monitor = new Object();
    static final ReentrantLock lock = new ReentrantLock();

    public static void spin(long ms) {
        for (long end = System.nanoTime() + ms * 1_000_000; System.nanoTime() < end;)
            for (int i = 0; i < 1000; i++)
                sink += i;
    }

    static void pause() {
        LockSupport.parkNanos(10_000_000);
    }

    static void inner() {
        sink++;
        pause();
    }

    static void middle() {
        inner();
        sink++;
    }

    static void outer() {
        sink++;
        // The gap in the lines below needs the long form of a line table's entry.








        middle();
    }

    /** Prints the frames that the JVM itself sees in a thread that is parked below outer(). */
    static void describe(Thread thread) {
        StackTraceElement[] frames;
        do
            frames = thread.getStackTrace();
        while (frames.length == 0 || !frames[0].getMethodName().equals("park"));
        for (StackTraceElement frame : frames)
            System.out.println(frame.getClassName() + "." + frame.getMethodName() + " " + frame.getFileName() + " "
                + Math.max(frame.getLineNumber(), 0));
    }

    static class Caller extends Thread {
        volatile boolean isWarm, isDescribed;

        public void run() {
            for (int i = 0; !isDescribed; i++) {
                isWarm = i > 20_000;
                // With a permit the calls return at once, and the compiler sees no rare branch.
                if (!isWarm)
                    LockSupport.unpark(this);
                outer();
            }
        }
    }

    static void frames() throws Exception {
        Caller caller = new Caller();
        caller.start();
        while (!caller.isWarm)
            Thread.sleep(10);
        Thread.sleep(100);
        describe(caller);
        caller.isDescribed = true;
        caller.join();
    }

    static long hash(long value) {
        for (int i = 0; i < 3000; i++)
            value = value * 31 + (value >> 7) + i;
        return value;
    }

    static void work() {
        sink = hash(sink);
    }

    static void compute() {
        for (int i = 0; i < 120_000; i++)
            work();
    }

    static void holdMonitor() {
        synchronized (monitor) {
            spin(40);
        }
    }

    static void wantMonitor() {
        synchronized (monitor) {
            sink++;
        }
    }

    static void holdLock() {
        lock.lock();
        spin(40);
        lock.unlock();
    }

    static void wantLock() {
        lock.lock();
        lock.unlock();
    }

    static void contend(String kind, Runnable hold, Runnable want) throws Exception {
        Thread holder = new Thread(() -> {
            for (int i = 0; i < 10; i++) {
                hold.run();
                LockSupport.parkNanos(2_000_000);
            }
        }, "hold" + kind);
        Thread waiter = new Thread(() -> {
            while (holder.isAlive()) {
                want.run();
                LockSupport.parkNanos(1_000_000);
            }
        }, "want" + kind);
        holder.start();
        waiter.start();
        waiter.join();
    }

    static void collect() throws Exception {
        List<Object> kept = new ArrayList<>();
        for (int i = 0; i < 1_000_000; i++)
            kept.add(new int[2]);
        Thread collector = new Thread(() -> {
            for (int i = 0; i < 4; i++) {
                System.gc();
                LockSupport.parkNanos(10_000_000);
            }
        }, "collector");
        Thread bystander = new Thread(() -> {
            while (collector.isAlive())
                spin(1);
        }, "bystander");
        collector.start();
        bystander.start();
        bystander.join();
        sink += kept.size();
    }

    static void pools() throws Exception {
        ExecutorService[] pools = {
            Executors.newFixedThreadPool(1), Executors.newCachedThreadPool(), Executors.newScheduledThreadPool(1),
            new ForkJoinPool(1)
        };
        for (int i = 0; i < 3; i++) {
            for (ExecutorService pool : pools)
                pool.execute(() -> sink++);
            spin(60);
        }
        for (ExecutorService pool : pools)
            pool.shutdown();
    }

    /** Is loaded again and again under names of one length, so that each takes the last one's place. */
    public static class Plugin0000 implements Runnable {
        public void run() {
            for (long end = System.nanoTime() + 15_000_000; System.nanoTime() < end;)
                for (int i = 0; i < 1000; i++)
                    sum += i;
        }

        volatile long sum;
    }

    static class Loader extends ClassLoader {
        Class<?> define(byte[] bytes) {
            return defineClass(null, bytes, 0, bytes.length);
        }
    }

    static void finish(Thread thread) throws Exception {
        thread.start();
        thread.join();
    }

    /** Each class runs in a thread that has its name. */
    static void unload() throws Exception {
        byte[] bytes = Subject.class.getResourceAsStream("Subject$Plugin0000.class").readAllBytes();
        String text = new String(bytes, StandardCharsets.ISO_8859_1);
        for (int i = 1; i <= 40; i++) {
            String name = String.format("Plugin%04d", i);
            bytes = text.replace("Plugin0000", name).getBytes(StandardCharsets.ISO_8859_1);
            finish(new Thread((Runnable) new Loader().define(bytes).getConstructor().newInstance(), name));
            System.gc();
        }
    }

    public static void main(String[] scenes) throws Exception {
        System.out.println("ready");
        System.in.read();
        for (String scene : scenes) {
            switch (scene) {
                case "frames" -> frames();
                case "compute" -> finish(new Thread(Subject::compute, "computer"));
                case "monitor" -> contend("Monitor", Subject::holdMonitor, Subject::wantMonitor);
                case "lock" -> contend("Lock", Subject::holdLock, Subject::wantLock);
                case "collect" -> collect();
                case "pools" -> pools();
                case "unload" -> unload();
                default -> throw new IllegalArgumentException(scene);
            }
        }
        System.out.println("done");
        System.in.read();
    }
}
