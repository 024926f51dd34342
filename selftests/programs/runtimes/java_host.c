// SPDX-License-Identifier: GPL-2.0-only
/*
 * java_host LIBJVM WARM_UP ROUNDS OPTION...: runs Work.java in a virtual machine of
 * its own, and marks the last rounds for step_check. The machine's own account of
 * where its interpreter lies goes to the file "interpreter".
 */
#include <dlfcn.h>
#include <err.h>
#include <jni.h>
#include <stdio.h>
#include <string.h>

#include "../marks.h"

struct field {
	const char *type, *name, *field_type;
	int is_static;
	unsigned long offset;
	char **address;
};

static jmethodID back;

static const struct field *find(void *jvm, const char *type, const char *name)
{
	const struct field *field = *(void **)dlsym(jvm, "gHotSpotVMStructs");

	while (strcmp(field->type, type) || strcmp(field->name, name))
		field++;
	return field;
}

static void tell_interpreter(void *jvm)
{
	char *queue = *find(jvm, "AbstractInterpreter", "_code")->address;
	FILE *file = fopen("interpreter", "w");

	fprintf(file, "%p %x\n",
		*(void **)(queue +
			   find(jvm, "StubQueue", "_stub_buffer")->offset),
		*(int *)(queue +
			 find(jvm, "StubQueue", "_buffer_limit")->offset));
	fclose(file);
}

static jint down(JNIEnv *env, jclass class, jint x)
{
	return (*env)->CallStaticIntMethod(env, class, back, x) + 1;
}

int main(int argc, char **argv)
{
	JavaVMOption options[argc];
	JavaVMInitArgs arguments = { JNI_VERSION_21, argc - 4, options };
	const JNINativeMethod method = { "down", "(I)I", down };
	void *jvm = dlopen(argv[1], RTLD_NOW | RTLD_GLOBAL);
	jint (*create)(JavaVM **vm, JNIEnv **env, void *arguments);
	jmethodID rounds;
	JNIEnv *env;
	jclass work;
	JavaVM *vm;
	int i;

	if (!jvm)
		errx(1, "%s", dlerror());
	for (i = 4; i < argc; i++)
		options[i - 4].optionString = argv[i];
	create = dlsym(jvm, "JNI_CreateJavaVM");
	if (create(&vm, &env, &arguments))
		errx(1, "cannot create the virtual machine");
	tell_interpreter(jvm);
	work = (*env)->FindClass(env, "Work");
	if (!work || (*env)->RegisterNatives(env, work, &method, 1))
		errx(1, "cannot load Work");
	back = (*env)->GetStaticMethodID(env, work, "back", "(I)I");
	rounds = (*env)->GetStaticMethodID(env, work, "rounds", "(I)V");
	(*env)->CallStaticVoidMethod(
		env, work,
		(*env)->GetStaticMethodID(env, work, "prepare", "(Z)V"), 1);
	for (i = atoi(argv[2]); i; i--)
		(*env)->CallStaticVoidMethod(env, work, rounds, 20);
	(*env)->CallStaticVoidMethod(
		env, work,
		(*env)->GetStaticMethodID(env, work, "collect", "()V"));
	STEPPED((*env)->CallStaticVoidMethod(env, work, rounds, atoi(argv[3])));
	return (*env)->ExceptionCheck(env);
}
