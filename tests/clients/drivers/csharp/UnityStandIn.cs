// Just enough of Unity to compile the package's sample.
namespace UnityEngine
{
    public class MonoBehaviour { }

    public static class Debug
    {
        public static void Log(object message) { }

        public static void LogWarning(object message) { }
    }
}
